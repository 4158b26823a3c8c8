// Streams a laid-out filesystem from first byte to last, holding one piece of one file at a time.

import { closeSync, openSync, readSync } from "node:fs";
import { reading } from "../../client/files/file-error.ts";
import type { HostContent } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import {
  BLOCK_BYTES,
  encodeInode,
  encodeListing,
  encodeSuperblock,
  INODE_BYTES,
  type Inode,
  SLOT_BYTES,
  SUPERBLOCK_OFFSET,
} from "./format.ts";
import type { Layout } from "./layout.ts";

const PIECE_BYTES = 1024 * 1024;
const ZEROS = new Uint8Array(BLOCK_BYTES);

function* readHostFile({ path, bytes, offset }: HostContent): Generator<Uint8Array> {
  const descriptor = reading(path, () => openSync(path, "r"));
  // Asking for one byte too many shows a whole file that has grown.
  const wanted = offset === undefined ? bytes + 1 : bytes;
  try {
    let total = 0;
    while (total < wanted) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, wanted - total));
      const length = readSync(descriptor, piece, 0, piece.length, (offset ?? 0) + total);
      if (length === 0) break;
      total += length;
      yield piece.subarray(0, length);
    }
    if (total !== bytes) {
      throw new UnikilnError(
        "conflict",
        `${path} changed size during the build. Build again when nothing is writing to it.`,
      );
    }
  } finally {
    closeSync(descriptor);
  }
}

function dataOf({ listing, bytes, node: { content } }: Inode): Iterable<Uint8Array> {
  if (listing) return [encodeListing(listing, bytes)];
  if (!content) return [];
  return content instanceof Uint8Array ? [content] : readHostFile(content);
}

function* extentsOf({ rootNid, inodes, bytes }: Layout): Generator<[number, Iterable<Uint8Array>]> {
  yield [SUPERBLOCK_OFFSET, [encodeSuperblock(rootNid, inodes.length, bytes / BLOCK_BYTES)]];
  for (const inode of inodes) {
    yield [inode.nid * SLOT_BYTES, [encodeInode(inode)]];
    if (inode.inline) yield [inode.nid * SLOT_BYTES + INODE_BYTES, dataOf(inode)];
  }
  for (const inode of inodes) {
    if (inode.block > 0) yield [inode.block * BLOCK_BYTES, dataOf(inode)];
  }
  yield [bytes, []];
}

export function* erofsPieces(layout: Layout): Generator<Uint8Array> {
  let position = 0;
  for (const [offset, pieces] of extentsOf(layout)) {
    if (offset > position) yield ZEROS.subarray(0, offset - position);
    position = offset;
    for (const piece of pieces) {
      position += piece.length;
      yield piece;
    }
  }
}
