// Decides where everything lies, from metadata alone: the superblock, all inodes, then data in the same order.
// A regular file starts on a block of its own, so that the kernel can map it in place, unless it is small.

import { constants } from "node:fs";
import { type Folder, type Node, sizeOf } from "../../client/files/tree.ts";
import { roundUp } from "../../core/image.ts";
import {
  BLOCK_BYTES,
  type Compressed,
  DIRENT_BYTES,
  type Dirent,
  INODE_BYTES,
  type Inode,
  indexBytes,
  LZ4_SETTINGS_BYTES,
  SLOT_BYTES,
  SUPERBLOCK_BYTES,
  SUPERBLOCK_OFFSET,
} from "./format.ts";

/** Two of these share a block, with their inodes. */
const MAX_INLINE_FILE_BYTES = BLOCK_BYTES / 2 - INODE_BYTES;

export interface Layout {
  rootNid: number;
  inodes: Inode[];
  bytes: number;
}

function byName([a]: [string, unknown], [b]: [string, unknown]): number {
  return a < b ? -1 : 1;
}

function newInode(node: Node): Inode {
  return { node, nid: 0, links: 0, bytes: sizeOf(node), inline: false, block: 0 };
}

function setListing(folder: Inode, entries: [string, Inode][]): void {
  let block: Dirent[] = [];
  let used = 0;
  folder.listing = [block];
  for (const [name, inode] of entries.sort(byName)) {
    if (used + DIRENT_BYTES + name.length > BLOCK_BYTES) {
      block = [];
      used = 0;
      folder.listing.push(block);
    }
    block.push({ name, inode });
    used += DIRENT_BYTES + name.length;
    inode.links += 1;
  }
  folder.bytes = (folder.listing.length - 1) * BLOCK_BYTES + used;
}

/** Breadth first and by name, so that the order depends on the tree alone. The root comes first. */
function collectInodes(root: Folder): Inode[] {
  const top = newInode(root);
  const inodes = new Map<Node, Inode>([[root, top]]);
  const folders = [{ folder: top, parent: top }];
  for (const { folder, parent } of folders) {
    const entries: [string, Inode][] = [
      [".", folder],
      ["..", parent],
    ];
    for (const [name, node] of [...(folder.node.entries ?? [])].sort(byName)) {
      const inode = inodes.get(node) ?? newInode(node);
      inodes.set(node, inode);
      entries.push([name, inode]);
      if (node.entries) folders.push({ folder: inode, parent: folder });
    }
    setListing(folder, entries);
  }
  return [...inodes.values()];
}

export function layOut(root: Folder, compressed: Map<Node, Compressed> = new Map()): Layout {
  const inodes = collectInodes(root);
  let offset =
    SUPERBLOCK_OFFSET +
    SUPERBLOCK_BYTES +
    (compressed.size > 0 ? roundUp(LZ4_SETTINGS_BYTES, SLOT_BYTES) : 0);
  for (const inode of inodes) {
    inode.compressed = compressed.get(inode.node);
    const isRegular = (inode.node.mode & constants.S_IFMT) === constants.S_IFREG;
    inode.inline =
      inode.bytes > 0 && inode.bytes <= (isRegular ? MAX_INLINE_FILE_BYTES : BLOCK_BYTES - INODE_BYTES);
    const span = INODE_BYTES + (inode.inline ? inode.bytes : 0);
    // Inline data may not cross into the next block, though an index may.
    if ((offset % BLOCK_BYTES) + span > BLOCK_BYTES) offset = roundUp(offset, BLOCK_BYTES);
    inode.nid = offset / SLOT_BYTES;
    offset += roundUp(span + (inode.compressed ? indexBytes(inode.bytes) : 0), SLOT_BYTES);
  }
  offset = roundUp(offset, BLOCK_BYTES);
  for (const inode of inodes.filter(({ inline, bytes }) => !inline && bytes > 0)) {
    inode.block = offset / BLOCK_BYTES;
    offset += inode.compressed?.stored.bytes ?? roundUp(inode.bytes, BLOCK_BYTES);
  }
  return { rootNid: inodes[0]?.nid ?? 0, inodes, bytes: offset };
}
