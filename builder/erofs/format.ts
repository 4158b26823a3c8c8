// The on-disk structures of uncompressed EROFS: https://erofs.docs.kernel.org/en/latest/core_ondisk.html

import { constants } from "node:fs";
import type { Node } from "../../client/files/tree.ts";

export const BLOCK_BYTES = 4096;
export const SUPERBLOCK_OFFSET = 1024;
export const SUPERBLOCK_BYTES = 128;
/** An inode's number (nid) is its offset in these units. */
export const SLOT_BYTES = 32;
/** Only the extended inode holds a modification time, so it is the only kind written. */
export const INODE_BYTES = 64;
export const DIRENT_BYTES = 12;

const MAGIC = 0xe0f5e1e2;
const FEATURE_COMPAT_MTIME = 2;
const FORMAT_EXTENDED = 1;
const FORMAT_FLAT_INLINE = 2 << 1;
const NANOSECONDS = 1_000_000_000n;

const { S_IFMT, S_IFREG, S_IFDIR, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK } = constants;
/** A directory entry's file type is the position in this list, from 1. */
const FILE_TYPES = [S_IFREG, S_IFDIR, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK];

export interface Inode {
  node: Node;
  nid: number;
  links: number;
  bytes: number;
  /** Whether the data follows the inode, in place of starting at `block`. */
  inline: boolean;
  block: number;
  /** A folder's entries, sorted by name and split into blocks. */
  listing?: Dirent[][];
}

export interface Dirent {
  name: string;
  inode: Inode;
}

export function encodeSuperblock(rootNid: number, inodes: number, blocks: number): Buffer {
  const bytes = Buffer.alloc(SUPERBLOCK_BYTES);
  bytes.writeUInt32LE(MAGIC, 0);
  bytes.writeUInt32LE(FEATURE_COMPAT_MTIME, 8);
  bytes.writeUInt8(Math.log2(BLOCK_BYTES), 12);
  bytes.writeUInt16LE(rootNid, 14);
  bytes.writeBigUInt64LE(BigInt(inodes), 16);
  bytes.writeUInt32LE(blocks, 36);
  return bytes;
}

export function encodeInode({ node, nid, links, bytes: size, inline, block }: Inode): Buffer {
  const mtimeNs = node.mtimeNs < 0n ? 0n : node.mtimeNs;
  const bytes = Buffer.alloc(INODE_BYTES);
  bytes.writeUInt16LE(FORMAT_EXTENDED | (inline ? FORMAT_FLAT_INLINE : 0), 0);
  bytes.writeUInt16LE(node.mode, 4);
  bytes.writeBigUInt64LE(BigInt(size), 8);
  bytes.writeUInt32LE(node.device ?? block, 16);
  bytes.writeUInt32LE(nid, 20);
  bytes.writeUInt32LE(node.uid, 24);
  bytes.writeUInt32LE(node.gid, 28);
  bytes.writeBigUInt64LE(mtimeNs / NANOSECONDS, 32);
  bytes.writeUInt32LE(Number(mtimeNs % NANOSECONDS), 40);
  bytes.writeUInt32LE(links, 44);
  return bytes;
}

/** Each block holds its fixed-size entries, then their names. The last block is not padded. */
export function encodeListing(listing: Dirent[][], totalBytes: number): Buffer {
  const bytes = Buffer.alloc(totalBytes);
  for (const [blockIndex, dirents] of listing.entries()) {
    const block = bytes.subarray(blockIndex * BLOCK_BYTES);
    let nameOffset = dirents.length * DIRENT_BYTES;
    for (const [index, { name, inode }] of dirents.entries()) {
      block.writeBigUInt64LE(BigInt(inode.nid), index * DIRENT_BYTES);
      block.writeUInt16LE(nameOffset, index * DIRENT_BYTES + 8);
      block.writeUInt8(FILE_TYPES.indexOf(inode.node.mode & S_IFMT) + 1, index * DIRENT_BYTES + 10);
      nameOffset += block.write(name, nameOffset, "latin1");
    }
  }
  return bytes;
}
