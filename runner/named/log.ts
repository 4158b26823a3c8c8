/**
 * A named guest's log: a line of JSON for each line of output, so that a write that was cut short spoils only itself.
 * When the file is full it becomes `log.1`, and the one before that is lost.
 */
import { closeSync, fstatSync, openSync, renameSync, writeSync } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { NamedGuest } from "./store.ts";

export type StreamName = "stdout" | "stderr";

export interface LogEntry {
  time: string;
  stream: StreamName;
  /** A line or a part of one, with a character for each byte. */
  bytes: string;
}

const [NEWER, OLDER] = ["log", "log.1"];
export const MAX_LOG_BYTES = 16 << 20;
const FOLLOW_EVERY_MS = 200;
/** Asking whether a guest runs starts a process, so it is asked only once in so many looks. */
const LOOKS_PER_QUESTION = 5;

export class LogWriter {
  readonly #guest: Pick<NamedGuest, "path">;
  #fd: number;
  #bytes: number;
  /** An earlier write may have been cut short. */
  #prefix = "\n";

  constructor(guest: Pick<NamedGuest, "path">) {
    this.#guest = guest;
    this.#fd = openSync(guest.path(NEWER), "a", 0o600);
    this.#bytes = fstatSync(this.#fd).size;
  }

  /** Logs what is written to it, and passes that on to `echo`. */
  stream(stream: StreamName, echo?: Writable): Writable {
    return new Writable({
      write: (chunk: Buffer, _, done) => {
        this.#append(stream, chunk);
        if (echo) echo.write(chunk, () => done());
        else done();
      },
    });
  }

  /** A full disk loses lines of the log, and does not stop the program. */
  #append(stream: StreamName, chunk: Buffer): void {
    const [time, lines] = [new Date().toISOString(), chunk.toString("latin1").split(/(?<=\n)/)];
    const text = Buffer.from(
      this.#prefix + lines.map((bytes) => `${JSON.stringify({ time, stream, bytes })}\n`).join(""),
    );
    this.#prefix = "\n";
    try {
      if (this.#bytes >= MAX_LOG_BYTES) this.#rotate();
      const written = writeSync(this.#fd, text);
      this.#bytes += written;
      if (written === text.length) this.#prefix = "";
    } catch {}
  }

  #rotate(): void {
    renameSync(this.#guest.path(NEWER), this.#guest.path(OLDER));
    const old = this.#fd;
    [this.#fd, this.#bytes] = [openSync(this.#guest.path(NEWER), "a", 0o600), 0];
    closeSync(old);
  }
}

class LogFile {
  readonly handle: FileHandle;
  #partial: Buffer = Buffer.alloc(0);

  constructor(handle: FileHandle) {
    this.handle = handle;
  }

  static open(path: string): Promise<LogFile | undefined> {
    return open(path).then(
      (handle) => new LogFile(handle),
      () => undefined,
    );
  }

  async isAt(path: string): Promise<boolean> {
    return (await stat(path).catch(() => undefined))?.ino === (await this.handle.stat()).ino;
  }

  /** The entries that have been added since the last call. */
  async read(): Promise<LogEntry[]> {
    const bytes = Buffer.concat([this.#partial, await this.handle.readFile()]);
    const end = bytes.lastIndexOf("\n") + 1;
    this.#partial = bytes.subarray(end);
    return bytes
      .toString("utf8", 0, end)
      .split("\n")
      .flatMap((line) => {
        try {
          return line === "" ? [] : [JSON.parse(line)];
        } catch {
          return [];
        }
      });
  }
}

/** Gives all that the log holds. If it `follows`, it then gives what is added, until the guest has stopped. */
export async function* readLog(
  guest: Pick<NamedGuest, "path" | "isKept">,
  follows: boolean,
): AsyncGenerator<LogEntry[]> {
  let file = await LogFile.open(guest.path(NEWER));
  try {
    const older = (await file?.isAt(guest.path(OLDER))) ? undefined : await LogFile.open(guest.path(OLDER));
    const earlier = (await older?.read().finally(() => older.handle.close())) ?? [];
    yield earlier.concat((await file?.read()) ?? []);
    for (let [looks, isKept] = [0, follows]; isKept; looks++) {
      if (looks > 0) await sleep(FOLLOW_EVERY_MS);
      if (looks % LOOKS_PER_QUESTION === 0) isKept = await guest.isKept();
      if (!(await file?.isAt(guest.path(NEWER)))) {
        yield (await file?.read()) ?? [];
        await file?.handle.close();
        file = await LogFile.open(guest.path(NEWER));
      }
      yield (await file?.read()) ?? [];
    }
  } finally {
    await file?.handle.close();
  }
}

/** The entries that make up the last `count` lines. */
export function lastLines(entries: LogEntry[], count: number): LogEntry[] {
  let start = entries.length;
  for (let lines = 0; start > 0 && lines < count; ) {
    start--;
    if (entries[start - 1]?.bytes.endsWith("\n")) lines++;
  }
  return entries.slice(start);
}
