/** The compatibility report: what a program asked of the unikernel and did not get. */
import { z } from "zod";

/** A fatal signal or a want of memory fails a run, and is in that failure's message. */
export const Compatibility = z.object({
  /** System calls that gave ENOSYS. */
  unimplemented: z.array(z.string()),
  /** Paths that were not found, in the order first tried. */
  missing: z.array(z.string()),
});
export type Compatibility = z.infer<typeof Compatibility>;

const MAX_NAMED = 8;

/** A program that fails for want of something has most often just asked for it, so the last ones are named. */
function lastOf(names: string[]): string {
  const earlier = names.length > MAX_NAMED ? `${names.length - MAX_NAMED} others, then ` : "";
  return `${earlier}${names.slice(-MAX_NAMED).join(", ")}`;
}

export function describeUnimplemented({ unimplemented }: Compatibility): string[] {
  if (unimplemented.length === 0) return [];
  return [
    `The program made system calls that the unikernel lacks, and got ENOSYS: ${lastOf(unimplemented)}.`,
  ];
}

/** A search for a library or a command tries one name in several folders, which is told as one. */
export function groupMissing(paths: string[]): string[] {
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    const name = path.slice(path.lastIndexOf("/") + 1);
    const tried = groups.get(name) ?? [];
    groups.delete(name);
    groups.set(name, [...tried, path]);
  }
  return [...groups.values()].map(([first = "", ...rest]) =>
    rest.length === 0
      ? first
      : `${first} (and in ${rest.length} other ${rest.length === 1 ? "folder" : "folders"})`,
  );
}

export function describeMissing(paths: string[]): string[] {
  if (paths.length === 0) return [];
  return [`The cause may be a file that it looked for, and the image lacks: ${lastOf(groupMissing(paths))}.`];
}

const LAST_WORDS = /The program's last words were “[^”]*”\. /;

export function quoteLastWords(words: string): string {
  return `The program's last words were “${words.replace(/[“”]/g, '"')}”. `;
}

/** A failure's message in three parts, of which the second quotes the program and may be empty. */
export function splitAtLastWords(message: string): [before: string, quote: string, after: string] {
  const { 0: quote = "", index = 0 } = LAST_WORDS.exec(message) ?? {};
  return [message.slice(0, index), quote, message.slice(index + quote.length)];
}
