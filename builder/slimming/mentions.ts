// What a file names, and so may open, load or run at some later time. Each pattern matches a bounded length.

import { readPart } from "../../client/files/content.ts";
import { type Node, sizeOf } from "../../client/files/tree.ts";

const PIECE_BYTES = 4 * 1024 * 1024;
const OVERLAP_BYTES = 512;

/** The first group of each is what is named. */
export const MENTIONS = {
  systemPath: /(\/(?:usr|s?bin|lib|lib64)\/[\w.+@/-]{1,255})/g,
  library: /(lib[\w.+-]{1,64}?\.so(?:\.\d{1,8}){0,4})/g,
  /** The NAME of libNAME.so, as Python's ctypes takes it. */
  shortLibrary: /find_library\(["']([\w.+-]{1,64})["']/g,
  word: /([A-Za-z_][\w-]{0,63})/g,
  /** The start of a string, as in `run("git status")` or `require("@scope/name/file")`. */
  quoted: /["'`]((?:@[\w.-]{1,64}\/)?\w[\w.+-]{0,127})/g,
} as const;

export async function mentionsIn(
  node: Node,
  pattern: RegExp,
  pause: () => Promise<void>,
): Promise<Set<string>> {
  const found = new Set<string>();
  for (let start = 0; start < sizeOf(node); start += PIECE_BYTES) {
    const text = readPart(node, start, PIECE_BYTES + OVERLAP_BYTES).toString("latin1");
    for (const match of text.matchAll(pattern)) found.add(match[1] as string);
    await pause();
  }
  return found;
}
