/**
 * Reads one file of an image's root filesystem, whether or not it is compressed. The image is a user's, so each read is
 * kept inside the root, and a file that is damaged is just not found.
 */
import type { ReadAt } from "../core/elf.ts";
import { PAGE_BYTES as BLOCK_BYTES } from "../core/image.ts";
import { decompressBlocks } from "../host/lz4.ts";
import { readerOf } from "../host/read-at.ts";
import type { Image } from "./image.ts";

// builder/erofs/format.ts writes all these.
const ROOT_NID_AT = 1024 + 14;
const [SLOT_BYTES, INODE_BYTES, DIRENT_BYTES, INDEX_HEADER_BYTES, INDEX_ENTRY_BYTES] = [32, 64, 12, 16, 8];
const [COMPRESSED, FLAT_INLINE] = [1, 2];
const [PLAIN, NONHEAD] = [0, 2];
const COUNTS_BLOCKS = 1 << 11;
const MAX_EXTENT_PAGES = 32;
const MAX_FOLDER_BYTES = 16 << 20;

type ReadRoot = (offset: number, length: number) => Promise<Buffer>;

export interface RootFile {
  bytes: number;
  read: ReadAt;
}

/** Pages `first` to `end` of a compressed file, and the rest of their extents, with the number of the first of those. */
async function decompress(
  read: ReadRoot,
  indexAt: number,
  pageCount: number,
  [first, end]: [number, number],
): Promise<{ page: number; bytes: Buffer }> {
  const [from, to] = [Math.max(0, first - MAX_EXTENT_PAGES), Math.min(pageCount, end + 1)];
  const index = await read(indexAt + from * INDEX_ENTRY_BYTES, (to - from) * INDEX_ENTRY_BYTES);
  const field = (page: number, at: number, bytes: number): number =>
    page < to ? index.readUIntLE((page - from) * INDEX_ENTRY_BYTES + at, bytes) : 0;
  let start = first;
  while (start > from && field(start, 0, 2) === NONHEAD) start--;
  const pieces: Buffer[] = [];
  let blocks: Buffer[] = [];
  const flush = async (): Promise<void> => {
    const bytes =
      blocks.length > 0 && (await decompressBlocks(blocks, blocks.length * MAX_EXTENT_PAGES * BLOCK_BYTES));
    if (bytes === undefined) throw new RangeError("An extent is damaged.");
    if (bytes) pieces.push(bytes);
    blocks = [];
  };
  for (let page = start; page < end; page++) {
    const [kind, at] = [field(page, 0, 2), field(page, 4, 4) * BLOCK_BYTES];
    if (kind === PLAIN) {
      await flush();
      pieces.push(await read(at, BLOCK_BYTES));
    } else if (kind !== NONHEAD) {
      const count = field(page + 1, 0, 2) === NONHEAD ? field(page + 1, 4, 2) & ~COUNTS_BLOCKS : 0;
      if (count < 1 || count > MAX_EXTENT_PAGES) throw new RangeError("An extent is damaged.");
      const stored = await read(at, count * BLOCK_BYTES);
      blocks.push(stored.subarray(stored.findIndex((byte) => byte !== 0)));
    }
  }
  await flush();
  return { page: start, bytes: Buffer.concat(pieces) };
}

async function openInode(read: ReadRoot, nid: number): Promise<RootFile> {
  const inode = await read(nid * SLOT_BYTES, INODE_BYTES);
  const [layout, bytes] = [(inode.readUInt16LE(0) >> 1) & 7, Number(inode.readBigUInt64LE(8))];
  const after = nid * SLOT_BYTES + INODE_BYTES;
  const start = layout === FLAT_INLINE ? after : inode.readUInt32LE(16) * BLOCK_BYTES;
  async function readPart(offset: number, length: number): Promise<Uint8Array> {
    const end = Math.min(offset + length, bytes);
    if (end <= offset) return new Uint8Array();
    if (layout !== COMPRESSED) return read(start + offset, end - offset);
    const pages: [number, number] = [Math.floor(offset / BLOCK_BYTES), Math.ceil(end / BLOCK_BYTES)];
    const found = await decompress(read, after + INDEX_HEADER_BYTES, Math.ceil(bytes / BLOCK_BYTES), pages);
    return found.bytes.subarray(offset - found.page * BLOCK_BYTES, end - found.page * BLOCK_BYTES);
  }
  return { bytes, read: (offset, length) => readPart(offset, length).catch(orElse(new Uint8Array())) };
}

/** Damage shows as a read past the end of a buffer. */
function orElse<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof RangeError) return value;
    throw error;
  };
}

function find(listing: Buffer, name: string): number | undefined {
  for (let at = 0; at < listing.length; at += BLOCK_BYTES) {
    const block = listing.subarray(at, at + BLOCK_BYTES);
    const nameAt = (index: number): number => block.readUInt16LE(index * DIRENT_BYTES + 8);
    for (let index = 0, count = nameAt(0) / DIRENT_BYTES; index < count; index++) {
      const found = block.toString("utf8", nameAt(index), index + 1 < count ? nameAt(index + 1) : undefined);
      if (found.split("\0")[0] === name) return Number(block.readBigUInt64LE(index * DIRENT_BYTES));
    }
  }
  return undefined;
}

/** `path` must have no symbolic link in it, like those that a guest reports. */
export function openRootFile(
  { file, root }: Pick<Image, "file" | "root">,
  path: string,
): Promise<RootFile | undefined> {
  const read: ReadRoot = async (offset, length) =>
    Buffer.from(
      await readerOf(file)(root.offset + offset, Math.max(0, Math.min(length, root.bytes - offset))),
    );
  async function walk(): Promise<RootFile | undefined> {
    let node = await openInode(read, (await read(ROOT_NID_AT, 2)).readUInt16LE());
    for (const name of path.split("/").filter(Boolean)) {
      const nid = find(Buffer.from(await node.read(0, MAX_FOLDER_BYTES)), name);
      if (nid === undefined) return undefined;
      node = await openInode(read, nid);
    }
    return node;
  }
  return walk().catch(orElse(undefined));
}
