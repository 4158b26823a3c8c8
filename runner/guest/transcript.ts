/** The end of all that a guest has printed, with no secret in it. */
import { Tail } from "../../host/tail.ts";
import type { Secrets } from "./secrets.ts";

export const MAX_CONSOLE_BYTES = 16 * 1024;
const NEWLINE = 0x0a;

export class Transcript {
  readonly #tail = new Tail(MAX_CONSOLE_BYTES);
  /** Each stream's unfinished line. It is held back, so that another stream cannot break into a secret and disguise it. */
  readonly #unfinished = new Map<number, Buffer>();
  readonly #secrets: Secrets;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  /** `stream` is the kind of record that the bytes came in. */
  push(stream: number, bytes: Buffer): void {
    const held = this.#unfinished.get(stream);
    const all = held?.length ? Buffer.concat([held, bytes]) : bytes;
    const lineStart = this.#secrets.isEmpty ? all.length : all.lastIndexOf(NEWLINE) + 1;
    const cut = Math.max(lineStart, all.length - MAX_CONSOLE_BYTES);
    if (cut > 0) this.#tail.push(all.subarray(0, cut));
    this.#unfinished.set(stream, all.subarray(cut));
  }

  text(): string {
    const unfinished = [...this.#unfinished.values()].map((line) =>
      Buffer.from(this.#secrets.completeCutSecret(line.toString())),
    );
    const all = Buffer.concat([this.#tail.bytes(), ...unfinished]);
    const text = all.subarray(-MAX_CONSOLE_BYTES).toString();
    const dropped = this.#tail.droppedBytes + Math.max(0, all.length - MAX_CONSOLE_BYTES);
    return this.#secrets.redact(
      dropped ? `[${dropped} bytes left out]\n${this.#secrets.trimCutSecret(text)}` : text,
    );
  }
}
