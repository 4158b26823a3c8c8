/** The line in which a program most likely said why it failed. A runtime's traceback often comes after that line. */
import { KIND } from "./records.ts";
import type { Secrets } from "./secrets.ts";
import { Transcript } from "./transcript.ts";

/** Standard output is often flushed only at the end, so it must be this much later to count before standard error. */
const LATER_MS = 1000;
const MAX_LENGTH = 300;
/** Go lists its goroutines, and Rust its frames, after the message. */
const TRACEBACK = /^(goroutine \d+ .*\]:|runtime stack:|stack backtrace:)$/m;
/** A frame or other detail is indented. The rest are how Go, Node, Rust and PHP sign off. */
const AFTERTHOUGHT =
  /^(\s|[\])}]*$|\[signal SIG|PC=0x|Node\.js v\d|Require stack:|- \/|note: run with `RUST_BACKTRACE|Stack trace:|#\d+ |\[\d+ bytes left out\]$)/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it is a terminal's escape that this finds.
const COLOUR = /\x1b\[[\d;]*m/g;

/** `undefined` if there is no such line, as when the output is not text. */
export function lastWordsIn(output: string): string | undefined {
  const lines = (output.replace(COLOUR, "").split(TRACEBACK, 1)[0] ?? "").split(/[\r\n]+/);
  const line = (
    lines.findLast((it) => !AFTERTHOUGHT.test(it)) ?? lines.findLast((it) => /\w/.test(it))
  )?.trim();
  if (!line || /[\ufffd\p{Cc}]/u.test(line.replaceAll("\t", " "))) return undefined;
  return line.length > MAX_LENGTH ? `${line.slice(0, MAX_LENGTH)}…` : line;
}

/** A frame of a goroutine: its function with the arguments, and below that its source. */
const GO_FRAME = /^(\S+)\(.*\)\r?\n\t(?:.*\/)?(\S+:\d+)/gm;
const GO_RUNTIME = /^(panic$|(runtime|internal)[./])/;

/** Go catches its own faults and exits, so there is no dump. Its traceback starts with the goroutine that panicked. */
export function goPanicSiteIn(output: string): string | undefined {
  const panics = output.split(/^(?:panic|fatal error|SIG[A-Z]+): /m).slice(1);
  const [, stack = ""] = (panics.at(-1) ?? "").split(/^goroutine \d+ .*\]:\r?$/m, 2);
  const [, name, source] = [...stack.matchAll(GO_FRAME)].find(([, it = ""]) => !GO_RUNTIME.test(it)) ?? [];
  const site = name && `${name} (${source})`;
  return site && site.length <= MAX_LENGTH && !/\p{Cc}/u.test(site) ? site : undefined;
}

export interface LastWords {
  text: string;
  /** The function in which a Go program panicked, with its source line. */
  site?: string;
  /** Whether they came on standard error. */
  isError: boolean;
}

/** The end of each of the program's outputs, with no secret in it. */
export class Speech {
  readonly #output: { transcript: Transcript; atMs: number };
  readonly #error: { transcript: Transcript; atMs: number };

  constructor(secrets: Secrets) {
    this.#output = { transcript: new Transcript(secrets), atMs: -Infinity };
    this.#error = { transcript: new Transcript(secrets), atMs: -Infinity };
  }

  push(kind: number, bytes: Buffer, atMs: number): void {
    const stream = kind === KIND.stderr ? this.#error : this.#output;
    stream.transcript.push(kind, bytes);
    stream.atMs = atMs;
  }

  /** The one that has the last words comes last. */
  text(): string {
    return this.#inOrder()
      .map(({ transcript }) => transcript.text())
      .join("\n");
  }

  lastWords(): LastWords | undefined {
    const stream = this.#inOrder().at(-1);
    const output = stream?.transcript.text() ?? "";
    const text = lastWordsIn(output);
    return text === undefined
      ? undefined
      : { text, site: goPanicSiteIn(output), isError: stream === this.#error };
  }

  #inOrder(): { transcript: Transcript }[] {
    const streams = [this.#output, this.#error];
    return this.#output.atMs > this.#error.atMs + LATER_MS ? streams.reverse() : streams;
  }
}
