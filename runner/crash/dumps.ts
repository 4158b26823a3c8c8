/**
 * Receives the core dumps that a guest sends as console records. At a crash the kernel sends a brief one unasked, which
 * holds enough for a stack. A guest is untrusted, so both the number of dumps and their size have a limit.
 */
import type { FileHandle } from "node:fs/promises";
import { shareCopy } from "../../host/sandbox.ts";
import type { Image } from "../image.ts";
import { type Crash, examineCore } from "./unwind.ts";

/** A record has the process's id and an offset, then data. One with no data ends the dump, at that size. */
const HEAD_BYTES = 12;
const MAX_ARRIVING = 8;
const MAX_BRIEF_BYTES = 32 * 2 ** 20;
const MAX_OFFSET = 2 ** 42;
const PROGRAM_PID = 2;

/** Where whole dumps go. */
export interface CoreKeeper {
  /** A new file, which a confined program may read through its descriptor. */
  open(): Promise<FileHandle>;
  /** Is given each file once it is whole. Gives a sentence that says where it is. */
  keep(file: FileHandle, crash: Crash, image: Image): Promise<string>;
  /** Is told why a dump could not be kept. */
  fail(error: unknown): void;
}

export interface Examined extends Crash {
  /** Whether the process was another than the program's first. */
  isChild: boolean;
  /** Where its dump is kept, as a sentence. */
  kept?: string;
}

export interface DumpOptions {
  core?: CoreKeeper;
  /** With it, a child's crash is examined as it happens. A benchmark has none, so that it is not disturbed. */
  onChildCrash?(crash: Examined): void;
}

export class Dumps {
  /** By process. A dump that could not be written has no file. */
  readonly #arriving = new Map<number, FileHandle | undefined>();
  #unexamined: { file: FileHandle; pid: number } | undefined;
  #latest: Examined | undefined;
  #briefBytes = 0;
  /** Each step waits for those before it, and none rejects. */
  #steps: Promise<void> = Promise.resolve();
  readonly #closed = new AbortController();
  readonly #image: Image;
  readonly #options: DumpOptions;

  constructor(image: Image, options: DumpOptions) {
    this.#image = image;
    this.#options = options;
  }

  /** Only a whole dump holds the guest back. A brief one must not delay the news of the program's end. */
  async accept(body: Buffer): Promise<void> {
    if (!this.#options.core) this.#briefBytes += Math.max(body.length, 1024);
    if (body.length < HEAD_BYTES || this.#briefBytes > MAX_BRIEF_BYTES) return;
    const step = this.#then(() => this.#write(body));
    if (this.#options.core) await step;
  }

  /** The last crash so far. */
  async latest(): Promise<Examined | undefined> {
    await this.#then(() => this.#examine());
    return this.#latest;
  }

  close(): Promise<void> {
    this.#closed.abort();
    return this.#then(async () => {
      for (const file of [this.#unexamined?.file, ...this.#arriving.values()]) await file?.close();
    });
  }

  #then(step: () => Promise<void>): Promise<void> {
    this.#steps = this.#steps.then(step).catch((error: unknown) => this.#options.core?.fail(error));
    return this.#steps;
  }

  async #write(body: Buffer): Promise<void> {
    const [pid, offset] = [body.readUInt32LE(0), Math.min(Number(body.readBigUInt64LE(4)), MAX_OFFSET)];
    const data = body.subarray(HEAD_BYTES);
    if (this.#closed.signal.aborted) return;
    if (!this.#arriving.has(pid) && this.#arriving.size < MAX_ARRIVING) {
      this.#arriving.set(pid, undefined);
      this.#arriving.set(pid, await (this.#options.core?.open() ?? shareCopy("")));
    }
    const file = this.#arriving.get(pid);
    try {
      await (data.length > 0 ? file?.write(data, 0, data.length, offset) : file?.truncate(offset));
    } catch (error) {
      this.#arriving.set(pid, undefined);
      await file?.close();
      throw error;
    } finally {
      if (data.length === 0) this.#arriving.delete(pid);
    }
    if (data.length > 0 || !file) return;
    await this.#unexamined?.file.close();
    this.#unexamined = { file, pid };
    if (pid !== PROGRAM_PID && this.#options.onChildCrash) await this.#examine();
  }

  async #examine(): Promise<void> {
    const { file, pid } = this.#unexamined ?? {};
    this.#unexamined = undefined;
    if (!file) return;
    const { core, onChildCrash } = this.#options;
    try {
      const crash = await examineCore(this.#image, file, this.#closed.signal);
      const kept = await core?.keep(file, crash, this.#image).catch((error) => void core.fail(error));
      this.#latest = { ...crash, isChild: pid !== PROGRAM_PID, kept };
      if (this.#latest.isChild) onChildCrash?.(this.#latest);
    } finally {
      await file.close();
    }
  }
}
