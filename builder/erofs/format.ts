// The on-disk structures of EROFS: https://erofs.docs.kernel.org/en/latest/core_ondisk.html

import { constants } from "node:fs";
import type { HostContent, Node } from "../../client/files/tree.ts";

export const BLOCK_BYTES = 4096;
export const SUPERBLOCK_OFFSET = 1024;
export const SUPERBLOCK_BYTES = 128;
/** An inode's number (nid) is its offset in these units. */
export const SLOT_BYTES = 32;
/** Only the extended inode holds a modification time, so it is the only kind written. */
export const INODE_BYTES = 64;
export const DIRENT_BYTES = 12;
/** How much of a file is compressed at a time. The kernel reads none that is larger. */
export const EXTENT_BYTES = 32 * BLOCK_BYTES;
/** The settings of LZ4, which follow the superblock if any file is compressed. */
export const LZ4_SETTINGS_BYTES = 16;

const MAGIC = 0xe0f5e1e2;
const FEATURE_COMPAT_MTIME = 2;
const FORMAT_EXTENDED = 1;
const FORMAT_FLAT_INLINE = 2 << 1;
const FORMAT_COMPRESSED_FULL = 1 << 1;
/** LZ4 blocks are padded at their start, and may take several blocks of the disk ("big pclusters"). */
const FEATURES_INCOMPAT_LZ4 = 1 | 2;
const ADVISE_BIG_PCLUSTER = 2;
const [INDEX_HEADER_BYTES, INDEX_ENTRY_BYTES] = [16, 8];
const [CLUSTER_PLAIN, CLUSTER_HEAD, CLUSTER_NONHEAD] = [0, 1, 2];
/** In the entry after a head, this marks the count of the extent's blocks. */
const COUNTS_BLOCKS = 1 << 11;
const NANOSECONDS = 1_000_000_000n;

const { S_IFMT, S_IFREG, S_IFDIR, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK } = constants;
/** A directory entry's file type is the position in this list, from 1. */
const FILE_TYPES = [S_IFREG, S_IFDIR, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK];

export interface Compressed {
  /** In order: how many pages of the file each holds, and in how many blocks. A plain one holds them as they are. */
  extents: { pages: number; blocks: number; isPlain: boolean }[];
  /** All their blocks. */
  stored: HostContent;
}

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
  /** An index then follows the inode. */
  compressed?: Compressed;
}

export interface Dirent {
  name: string;
  inode: Inode;
}

export function encodeSuperblock(rootNid: number, inodes: number, blocks: number, hasLz4: boolean): Buffer {
  const bytes = Buffer.alloc(SUPERBLOCK_BYTES + (hasLz4 ? LZ4_SETTINGS_BYTES : 0));
  bytes.writeUInt32LE(MAGIC, 0);
  bytes.writeUInt32LE(FEATURE_COMPAT_MTIME, 8);
  bytes.writeUInt8(Math.log2(BLOCK_BYTES), 12);
  bytes.writeUInt16LE(rootNid, 14);
  bytes.writeBigUInt64LE(BigInt(inodes), 16);
  bytes.writeUInt32LE(blocks, 36);
  if (!hasLz4) return bytes;
  bytes.writeUInt32LE(FEATURES_INCOMPAT_LZ4, 80);
  bytes.writeUInt16LE(1, 84); // the algorithms in use: LZ4
  // Their settings: the length of those, the longest match distance, and the most blocks in an extent.
  for (const [index, value] of [LZ4_SETTINGS_BYTES - 2, 65535, EXTENT_BYTES / BLOCK_BYTES].entries())
    bytes.writeUInt16LE(value, SUPERBLOCK_BYTES + 2 * index);
  return bytes;
}

export function encodeInode({ node, nid, links, bytes: size, inline, block, compressed }: Inode): Buffer {
  const mtimeNs = node.mtimeNs < 0n ? 0n : node.mtimeNs;
  const bytes = Buffer.alloc(INODE_BYTES);
  bytes.writeUInt16LE(
    FORMAT_EXTENDED | (compressed ? FORMAT_COMPRESSED_FULL : inline ? FORMAT_FLAT_INLINE : 0),
    0,
  );
  bytes.writeUInt16LE(node.mode, 4);
  bytes.writeBigUInt64LE(BigInt(size), 8);
  bytes.writeUInt32LE(compressed ? compressed.stored.bytes / BLOCK_BYTES : (node.device ?? block), 16);
  bytes.writeUInt32LE(nid, 20);
  bytes.writeUInt32LE(node.uid, 24);
  bytes.writeUInt32LE(node.gid, 28);
  bytes.writeBigUInt64LE(mtimeNs / NANOSECONDS, 32);
  bytes.writeUInt32LE(Number(mtimeNs % NANOSECONDS), 40);
  bytes.writeUInt32LE(links, 44);
  return bytes;
}

export function indexBytes(fileBytes: number): number {
  return INDEX_HEADER_BYTES + Math.ceil(fileBytes / BLOCK_BYTES) * INDEX_ENTRY_BYTES;
}

/** A compressed file's full index: for each page, its extent's first block, or how far it is from either end of that. */
export function encodeIndex({ bytes: size, block: firstBlock }: Inode, { extents }: Compressed): Buffer {
  const bytes = Buffer.alloc(indexBytes(size));
  bytes.writeUInt16LE(ADVISE_BIG_PCLUSTER, 4);
  let [at, block] = [INDEX_HEADER_BYTES, firstBlock];
  for (const { pages, blocks, isPlain } of extents) {
    for (let page = 0; page < pages; page++, at += INDEX_ENTRY_BYTES) {
      if (isPlain || page === 0) {
        bytes.writeUInt16LE(isPlain ? CLUSTER_PLAIN : CLUSTER_HEAD, at);
        bytes.writeUInt32LE(block + page, at + 4);
      } else {
        bytes.writeUInt16LE(CLUSTER_NONHEAD, at);
        bytes.writeUInt16LE(page === 1 ? COUNTS_BLOCKS | blocks : page, at + 4);
        bytes.writeUInt16LE(pages - page, at + 6);
      }
    }
    block += blocks;
  }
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
