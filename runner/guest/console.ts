/** Everything that one guest has said, in bounded memory, with the host's time on what is measured. */
import { EventEmitter } from "node:events";
import type { Readable, Writable } from "node:stream";
import type { Channel } from "../channel/channel.ts";
import type { Dumps, Examined } from "../crash/dumps.ts";
import { type LastWords, Speech } from "./last-words.ts";
import { type ConsoleRecord, KIND, parseReport, RecordDecoder, type Report } from "./records.ts";
import type { Secrets } from "./secrets.ts";
import { Transcript } from "./transcript.ts";

const MAX_REPORTS = 512;
const MAX_LINE_LENGTH = 4096;

export interface Outputs {
  /** The program's outputs, byte for byte. A slow one holds the guest back. They are not ended. */
  stdout?: Writable;
  stderr?: Writable;
  /** Lines from the kernel, traced calls among them, and from the hypervisor. */
  onLog?: (line: string) => void;
  /** Each report as it comes, even when there are too many to keep. */
  onReport?: (report: Report) => void;
  /** Is joined to the guest's agent, in a boot that has one. */
  channel?: Pick<Channel, "attach" | "receive">;
  dumps?: Dumps;
}

/** Times are on the clock of `performance.now()`. */
export interface Start {
  atMs: number;
  /** By the guest's own clock, since its processor's reset. */
  guestBootMs: number;
}

export interface Ending {
  atMs: number;
  exitCode: number;
  /** 0 unless a signal killed the program. */
  signal: number;
}

/** What a saved guest has said, and will not say again. */
export interface Carried {
  guestBootMs: number;
  /** Of its listening ports. */
  reports: Report[];
  /** It may have been stopped in the middle of a record. */
  unfinished: Buffer;
}

export class GuestConsole extends EventEmitter<{ change: [] }> {
  start: Start | undefined;
  ending: Ending | undefined;
  /** The last crash, once `examineCrash` has found one. */
  crash: Examined | undefined;
  readonly reports: Report[] = [];
  /** The program's `PATH`, which tells a search for a command from a file that it lacks. */
  readonly searchPath: string | undefined;
  readonly #transcript: Transcript;
  readonly #speech: Speech;
  readonly #outputs: Outputs;
  readonly #secrets: Secrets;
  readonly #decoder = new RecordDecoder();

  constructor(outputs: Outputs, secrets: Secrets, searchPath?: string) {
    super();
    this.searchPath = searchPath;
    this.#outputs = outputs;
    this.#secrets = secrets;
    this.#transcript = new Transcript(secrets);
    this.#speech = new Speech(secrets);
  }

  /** The end of all output, fit to be stored. */
  text(): string {
    return withoutNuls(this.#transcript.text());
  }

  /** The same for the program's two outputs alone. */
  programText(): string {
    return withoutNuls(this.#speech.text());
  }

  lastWords(): LastWords | undefined {
    return this.#speech.lastWords();
  }

  /** It takes a moment, and so is left until a crash is to be explained. */
  async examineCrash(): Promise<void> {
    this.crash = await this.#outputs.dumps?.latest();
  }

  /** Takes out secrets and NULs. */
  redact(text: string): string {
    return withoutNuls(this.#secrets.redact(text));
  }

  /** For a guest that has been saved, once all its records have been read. */
  carried(): Carried {
    const reports = this.reports.filter(({ event }) => event === "listen");
    return { guestBootMs: this.start?.guestBootMs ?? 0, reports, unfinished: this.#decoder.unfinished };
  }

  /** For a guest that is about to be restored. Gives what to call once it runs, which counts as its program's start. */
  carryOn({ guestBootMs, reports, unfinished }: Carried): () => void {
    this.#decoder.push(unfinished);
    this.reports.push(...reports);
    return () => {
      this.start ??= { atMs: performance.now(), guestBootMs };
      this.emit("change");
    };
  }

  /** Resolves when the stream ends, however it ends. */
  async readRecords(stream: Readable): Promise<void> {
    for await (const chunk of chunksOf(stream)) {
      const atMs = performance.now();
      for (const record of this.#decoder.push(chunk)) await this.#accept(record, atMs);
    }
  }

  /** Reads plain text, such as the serial port's. */
  async readLines(stream: Readable): Promise<void> {
    let partial = "";
    for await (const chunk of chunksOf(stream.setEncoding("utf8"))) {
      const lines = `${partial}${chunk}`.split(/\r*\n/);
      partial = (lines.pop() ?? "").slice(0, MAX_LINE_LENGTH);
      for (const line of lines) this.log(line);
    }
    this.log(partial);
  }

  /** Adds a line to those of the kernel and the hypervisor. */
  log(line: string): void {
    if (line === "") return;
    this.#transcript.push(KIND.log, Buffer.from(`${line}\n`));
    this.#outputs.onLog?.(this.redact(line).slice(0, MAX_LINE_LENGTH));
  }

  async #accept({ kind, body }: ConsoleRecord, atMs: number): Promise<void> {
    if (kind === KIND.stdout || kind === KIND.stderr) {
      this.#transcript.push(kind, body);
      this.#speech.push(kind, body, atMs);
      return write(kind === KIND.stdout ? this.#outputs.stdout : this.#outputs.stderr, body);
    }
    if (kind === KIND.channel) return this.#outputs.channel?.receive(body);
    if (kind === KIND.core) return this.#outputs.dumps?.accept(body);
    if (kind === KIND.log || kind === KIND.trace) {
      this.log(body.toString().trimEnd());
    } else if (kind === KIND.started && body.length >= 8) {
      this.start ??= { atMs, guestBootMs: Number(body.readBigUInt64LE()) / 1e6 };
    } else if (kind === KIND.exit && body.length >= 2) {
      this.ending ??= { atMs, exitCode: body.readUInt8(0), signal: body.readUInt8(1) };
    } else if (kind === KIND.report) {
      const report = parseReport(body);
      // The last place goes to the newest, which is the one that says why a program ended.
      if (report) this.reports[Math.min(this.reports.length, MAX_REPORTS - 1)] = report;
      if (report) this.#outputs.onReport?.(report);
    }
    this.emit("change");
  }
}

/** PostgreSQL does not store them. */
function withoutNuls(text: string): string {
  return text.replaceAll("\0", "\ufffd");
}

/** A hypervisor that is killed may reset its sockets. That is only the end of what it had to say. */
async function* chunksOf(stream: Readable): AsyncGenerator<Buffer> {
  try {
    yield* stream;
  } catch {}
}

/** Waits only while the output is full. One that has failed is its owner's concern. */
function write(output: Writable | undefined, bytes: Buffer): Promise<void> {
  return new Promise((resolve) => {
    if (!output || output.write(bytes, () => resolve())) resolve();
  });
}
