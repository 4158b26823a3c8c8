// Bytes whose length is known before any is read, so that a disk can be laid out and then streamed.

import type { ReadAt } from "../../core/elf.ts";
import { roundUp } from "../../core/image.ts";

const CHUNK_BYTES = 4 << 20;

export interface Content {
  bytes: number;
  chunks(): Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
}

export function literal(bytes: Uint8Array): Content {
  return { bytes: bytes.length, chunks: () => [bytes] };
}

export function range(read: ReadAt, offset: number, bytes: number): Content {
  return {
    bytes,
    async *chunks() {
      for (let done = 0; done < bytes; done += CHUNK_BYTES) {
        const wanted = Math.min(CHUNK_BYTES, bytes - done);
        const chunk = await read(offset + done, wanted);
        if (chunk.length < wanted) throw new Error("A file became shorter while it was read.");
        yield chunk;
      }
    },
  };
}

export function zeros(bytes: number): Content {
  const chunk = new Uint8Array(Math.min(bytes, CHUNK_BYTES));
  return range(async (_, length) => chunk.subarray(0, length), 0, bytes);
}

export function joined(...parts: Content[]): Content {
  return {
    bytes: parts.reduce((sum, { bytes }) => sum + bytes, 0),
    async *chunks() {
      for (const part of parts) yield* part.chunks();
    },
  };
}

export function padded(content: Content, multiple: number): Content {
  return joined(content, zeros(roundUp(content.bytes, multiple) - content.bytes));
}
