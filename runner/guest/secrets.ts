/** Keeps the values given at boot out of text that is logged or stored, even when the program prints them. */

/** A shorter value is no secret, and hiding every "1" or "on" would ruin the text. */
const MIN_SECRET_LENGTH = 4;
const MASK = "[secret]";

/** What comes with a pasted value and is then trimmed: white space, invisible characters and quotes. */
const PADDING = /[\s\p{Cc}\p{Cf}"'`]/u;

function withoutPadding(text: string): string {
  const characters = [...text];
  const isContent = (character: string): boolean => !PADDING.test(character);
  return characters.slice(characters.findIndex(isContent), characters.findLastIndex(isContent) + 1).join("");
}

/** The ways in which a program is likely to print a value. */
function formsOf(value: string): string[] {
  // Logs go line by line, so each line of a key is a secret too. A key is often pasted with `\n` for its line ends.
  return [value, ...value.split(/[\r\n]/), ...value.split(/[\r\n]|\\[rn]/)]
    .flatMap((part) => [part.trim(), withoutPadding(part)])
    .filter((part) => part.length >= MIN_SECRET_LENGTH)
    .flatMap((part) => [
      part,
      // As a shell prints it without quotes, and with no white space at all.
      part.replace(/\s+/g, " "),
      part.replace(/\s+/g, ""),
      // As a JSON log holds it, and as an access log does.
      JSON.stringify(part).slice(1, -1),
      encodeURIComponent(Buffer.from(part).toString()),
      new URLSearchParams({ "": part }).toString().slice(1),
    ])
    .filter((form) => form.length >= MIN_SECRET_LENGTH);
}

export class Secrets {
  readonly #forms: string[];

  constructor(values: string[] = []) {
    this.#forms = [...new Set(values.flatMap(formsOf))];
  }

  get isEmpty(): boolean {
    return this.#forms.length === 0;
  }

  /** Secrets that overlap share one mask, so that no part of either shows. */
  redact(text: string): string {
    const spans: [start: number, end: number][] = [];
    for (const form of this.#forms) {
      for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + 1))
        spans.push([at, at + form.length]);
    }
    let [redacted, done] = ["", 0];
    for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
      if (start >= done) redacted += text.slice(done, start) + MASK;
      done = Math.max(done, end);
    }
    return redacted + text.slice(done);
  }

  /** For text whose beginning was cut off, perhaps in the middle of a secret. */
  trimCutSecret(text: string): string {
    const whole = text.replace(/^\ufffd+/, "");
    const overlaps = this.#forms.map((form) => {
      for (let start = 0; start < form.length; start++) {
        if (whole.startsWith(form.slice(start))) return form.length - start;
      }
      return 0;
    });
    return whole.slice(overlaps.reduce((a, b) => Math.max(a, b), 0));
  }

  /** For text that may stop in the middle of a secret. It completes the secret, so that `redact` finds it. */
  completeCutSecret(text: string): string {
    const whole = text.replace(/\ufffd$/, "");
    let [longest, completed] = [MIN_SECRET_LENGTH - 1, text];
    for (const form of this.#forms) {
      for (let length = Math.min(form.length, whole.length); length > longest; length--) {
        if (whole.endsWith(form.slice(0, length)))
          [longest, completed] = [length, whole + form.slice(length)];
      }
    }
    return completed;
  }
}
