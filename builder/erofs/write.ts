// Streams a laid-out filesystem from first byte to last, holding one piece of one file at a time.

import { closeSync, openSync, readSync } from "node:fs";
import { reading } from "../../client/files/file-error.ts";
import type { HostContent, Node } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import {
  BLOCK_BYTES,
  encodeIndex,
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

/** Throws if the file's size is not as it was found. */
export function contentOf(content: Node["content"]): Iterable<Uint8Array> {
  if (!content) return [];
  return content instanceof Uint8Array ? [content] : readHostFile(content);
}

function dataOf({ listing, bytes, node, compressed }: Inode): Iterable<Uint8Array> {
  return listing ? [encodeListing(listing, bytes)] : contentOf(compressed?.stored ?? node.content);
}

function* extentsOf({ rootNid, inodes, bytes }: Layout): Generator<[number, Iterable<Uint8Array>]> {
  const hasLz4 = inodes.some(({ compressed }) => compressed);
  yield [SUPERBLOCK_OFFSET, [encodeSuperblock(rootNid, inodes.length, bytes / BLOCK_BYTES, hasLz4)]];
  for (const inode of inodes) {
    yield [inode.nid * SLOT_BYTES, [encodeInode(inode)]];
    if (inode.inline) yield [inode.nid * SLOT_BYTES + INODE_BYTES, dataOf(inode)];
    if (inode.compressed)
      yield [inode.nid * SLOT_BYTES + INODE_BYTES, [encodeIndex(inode, inode.compressed)]];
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
