// A tar archive in the old GNU format, which Compute Engine asks for and no library writes. GRUB reads it too.
// For plain files with short names, POSIX's format differs only in its magic.

import { type Content, joined, literal, padded, zeros } from "./content.ts";

const BLOCK_BYTES = 512;

const MAGICS = { gnu: "ustar  ", ustar: "ustar\x0000" };
type Dialect = keyof typeof MAGICS;

function header(name: string, bytes: number, dialect: Dialect): Uint8Array {
  const block = new Uint8Array(BLOCK_BYTES);
  const put = (offset: number, text: string): void => block.set(new TextEncoder().encode(text), offset);
  const octal = (value: number, digits: number): string => `${value.toString(8).padStart(digits, "0")}\0`;
  put(0, name);
  // Mode, owner, group, size and time; then a blank checksum, and the type of a plain file.
  put(100, `${octal(0o644, 7)}${octal(0, 7)}${octal(0, 7)}${octal(bytes, 11)}${octal(0, 11)}        0`);
  put(257, MAGICS[dialect]);
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  put(148, octal(checksum, 6));
  return block;
}

export function tarOf(files: Record<string, Content>, dialect: Dialect = "gnu"): Content {
  const members = Object.entries(files).map(([name, content]) =>
    joined(literal(header(name, content.bytes, dialect)), padded(content, BLOCK_BYTES)),
  );
  return joined(...members, zeros(2 * BLOCK_BYTES));
}
