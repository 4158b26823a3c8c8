// Reads the bytes of a tree's files, wherever they lie.

import { closeSync, createReadStream, openSync, readSync } from "node:fs";
import { Readable } from "node:stream";
import { sizeText } from "../../core/build.ts";
import { UnikilnError } from "../../core/errors.ts";
import { reading } from "./file-error.ts";
import { type Folder, isFile, type Node, resolve, sizeOf } from "./tree.ts";

const PIECE_BYTES = 4 * 1024 * 1024;
const MAX_TEXT_BYTES = 4 * 1024 * 1024;

/** Offsets and lengths may come from the file itself, so both are clamped. */
export function readPart(node: Node, start: number, length: number): Buffer {
  const { content } = node;
  const wanted = Math.min(length, sizeOf(node) - start);
  if (!content || start < 0 || wanted <= 0) return Buffer.alloc(0);
  if (content instanceof Uint8Array) return Buffer.from(content.subarray(start, start + wanted));
  const descriptor = reading(content.path, () => openSync(content.path, "r"));
  try {
    const buffer = Buffer.allocUnsafe(wanted);
    return buffer.subarray(0, readSync(descriptor, buffer, 0, wanted, (content.offset ?? 0) + start));
  } finally {
    closeSync(descriptor);
  }
}

export function streamOf(node: Node): Readable {
  const { content } = node;
  if (!content || content instanceof Uint8Array || content.bytes === 0)
    return Readable.from([readPart(node, 0, sizeOf(node))]);
  const start = content.offset ?? 0;
  const fd = reading(content.path, () => openSync(content.path, "r"));
  return createReadStream("", { fd, start, end: start + content.bytes - 1, highWaterMark: 256 * 1024 });
}

/** The text of a small file, the first 4 MiB of a large one, or "" if there is none. */
export function readText(root: Folder, path: string): string {
  const { node } = resolve(root, path);
  return isFile(node) ? readPart(node, 0, MAX_TEXT_BYTES).toString() : "";
}

/** Like `readText`, for a file of an image that must be read whole. A larger one is refused. */
export function readTable(root: Folder, path: string, maxBytes: number = MAX_TEXT_BYTES): string {
  const { node } = resolve(root, path);
  if (node && sizeOf(node) > maxBytes)
    throw new UnikilnError("too_large", `The image's ${path} is over ${sizeText(maxBytes)}. Shorten it.`);
  return readText(root, path);
}

/** Which of `words` the file holds. */
export function wordsIn(node: Node, words: string[]): string[] {
  const overlap = Math.max(...words.map((word) => word.length));
  const found = new Set<string>();
  for (let start = 0; start < sizeOf(node) && found.size < words.length; start += PIECE_BYTES) {
    const piece = readPart(node, start, PIECE_BYTES + overlap);
    for (const word of words) if (!found.has(word) && piece.includes(word)) found.add(word);
  }
  return [...found];
}
