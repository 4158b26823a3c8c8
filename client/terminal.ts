/** Prints for a command. Nothing in a user's text reaches the terminal as a command. */
import { escapeTerminal, jsonText } from "../core/escape.ts";

/** Writes a line for the user to standard error. */
export function note(line: string): void {
  process.stderr.write(`${escapeTerminal(line)}\n`);
}

/** Writes a line of the command's result to standard output. */
export function print(line: string): void {
  process.stdout.write(`${escapeTerminal(line)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${jsonText(value)}\n`);
}
