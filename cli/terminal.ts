// Names, logs and console output are users' text: nothing in them may reach a terminal as a command.

/** Control characters but tab and newline, and the marks that reorder text. */
const UNSAFE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out what a terminal would obey, as `\x1b` or `\u202e`. */
export function safeText(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** Writes a line for the user to standard error. */
export function note(line: string): void {
  process.stderr.write(`${safeText(line)}\n`);
}

/** Writes a line of the command's result to standard output. */
export function print(line: string): void {
  process.stdout.write(`${safeText(line)}\n`);
}

/** JSON, with the characters that `JSON.stringify` lets through escaped too. */
export function jsonText(value: unknown): string {
  const escaped = (character: string): string =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(UNSAFE, escaped);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${jsonText(value)}\n`);
}
