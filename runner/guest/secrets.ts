/** Keeps the values given at boot out of text that is logged or stored, even when the program prints them. */

/** A shorter value is no secret, and hiding every "1" or "on" would ruin the text. */
const MIN_SECRET_LENGTH = 4;
const MASK = "[secret]";

export class Secrets {
  readonly #values: string[];
  readonly #pattern: RegExp | undefined;

  constructor(values: string[] = []) {
    // Logs go line by line, so each line of a key is a secret too. The longest must match first.
    this.#values = values
      .flatMap((value) => [value, ...value.split(/\r?\n/)])
      .filter((value) => value.length >= MIN_SECRET_LENGTH)
      .sort((a, b) => b.length - a.length);
    const literals = this.#values.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    this.#pattern = literals.length > 0 ? new RegExp(literals.join("|"), "g") : undefined;
  }

  redact(text: string): string {
    return this.#pattern ? text.replace(this.#pattern, MASK) : text;
  }

  /** For text whose beginning was cut off, perhaps in the middle of a secret. */
  trimCutSecret(text: string): string {
    const whole = text.replace(/^\ufffd+/, "");
    const overlaps = this.#values.map((value) => {
      for (let start = 0; start < value.length; start++) {
        if (whole.startsWith(value.slice(start))) return value.length - start;
      }
      return 0;
    });
    return whole.slice(Math.max(0, ...overlaps));
  }
}
