import type { FileHandle } from "node:fs/promises";
import type { ReadAt } from "../core/elf.ts";

/** Reads an open file by position. Offsets and lengths may come from the file itself, so both are clamped. */
export function readerOf(file: FileHandle): ReadAt {
  return async (offset, length) => {
    const { size } = await file.stat();
    if (offset >= size) return new Uint8Array();
    const buffer = Buffer.alloc(Math.min(length, size - offset));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, offset);
    return buffer.subarray(0, bytesRead);
  };
}
