// A script that starts with #!. Its interpreter is found later, with the libraries.

import { readFile, stat } from "node:fs/promises";
import { fileNameFrom } from "./elf.ts";
import type { InputKind } from "./kind.ts";

const MAX_MENDED_BYTES = 16 * 1024 * 1024;

/** Linux cannot run a script with a byte-order mark, or whose first line ends in CRLF. */
export function needsMending(start: Buffer): boolean {
  return /^(\xef\xbb\xbf#!|#![^\n]*\r\n)/.test(start.toString("latin1"));
}

export function mendScript(bytes: Buffer): Buffer {
  const text = bytes.toString("latin1").replace(/^\xef\xbb\xbf/, "");
  return Buffer.from(/^[^\n]*\r\n/.test(text) ? text.replaceAll("\r\n", "\n") : text, "latin1");
}

export const script: InputKind = {
  matches: ({ start }) => /^(\xef\xbb\xbf)?#!/.test(start?.toString("latin1", 0, 5) ?? ""),

  async load({ path, name, start }) {
    const { size } = await stat(path);
    const content =
      start && needsMending(start) && size <= MAX_MENDED_BYTES
        ? mendScript(await readFile(path))
        : { path: Buffer.from(path), bytes: size };
    return { program: { path, name: fileNameFrom(name), content } };
  },
};
