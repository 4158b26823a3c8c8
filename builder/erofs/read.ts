// Lists a root filesystem: its names, and the space that each file takes. It reads no file's content.
// The image may be anyone's, so each folder is entered once, and whatever lies out of bounds is refused.

import { constants } from "node:fs";
import { type Folder, isFolder, type Node } from "../../client/files/tree.ts";
import type { ReadAt } from "../../core/elf.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { ImageLayout } from "../../core/image.ts";
import { BLOCK_BYTES, DIRENT_BYTES, INODE_BYTES, SLOT_BYTES, SUPERBLOCK_OFFSET } from "./format.ts";

const MAGIC = 0xe0f5e1e2;
const [FLAT_PLAIN, FLAT_INLINE] = [0, 2];
/** A path of 4096 bytes has no more. */
const MAX_DEPTH = 2048;

interface Stored {
  mode: number;
  layout: number;
  bytes: number;
  /** The first block of a flat file, or how many blocks a compressed one has. */
  block: number;
  /** Where inline data begins. */
  end: number;
}

const damaged = (): UnikilnError =>
  new UnikilnError("invalid_image", "This image's files are damaged. Make an image with `unikiln build`.");

class Reader {
  readonly #blocks = new Map<number, Buffer>();
  readonly #read: ReadAt;
  readonly #root: ImageLayout["root"];

  constructor(read: ReadAt, root: ImageLayout["root"]) {
    this.#read = read;
    this.#root = root;
  }

  /** From `offset` to the end of the next block, since an inode may cross into that. */
  async at(offset: number): Promise<Buffer> {
    const start = offset - (offset % BLOCK_BYTES);
    if (offset >= this.#root.bytes) throw damaged();
    const bytes =
      this.#blocks.get(start) ??
      Buffer.from(await this.#read(this.#root.offset + start, BLOCK_BYTES + INODE_BYTES));
    this.#blocks.set(start, bytes);
    return bytes.subarray(offset - start);
  }

  async inode(offset: number): Promise<Stored> {
    const bytes = await this.at(offset);
    const [format, attributes] = [bytes.readUInt16LE(0), bytes.readUInt16LE(2)];
    const isExtended = (format & 1) === 1;
    return {
      mode: bytes.readUInt16LE(4),
      layout: (format >> 1) & 7,
      bytes: isExtended ? Number(bytes.readBigUInt64LE(8)) : bytes.readUInt32LE(8),
      block: bytes.readUInt32LE(16),
      end: offset + (isExtended ? INODE_BYTES : SLOT_BYTES) + (attributes && 8 + 4 * attributes),
    };
  }

  /** A folder's names, each with its inode's number. */
  async *entries({ layout, bytes, block, end }: Stored): AsyncGenerator<[string, number]> {
    for (let done = 0; done < bytes; done += BLOCK_BYTES) {
      const length = Math.min(BLOCK_BYTES, bytes - done);
      const isTail = layout === FLAT_INLINE && length < BLOCK_BYTES;
      const listing = await this.at(isTail ? end : block * BLOCK_BYTES + done);
      const namesStart = listing.readUInt16LE(8);
      for (let at = 0; at < namesStart; at += DIRENT_BYTES) {
        const nameEnd = at + DIRENT_BYTES < namesStart ? listing.readUInt16LE(at + DIRENT_BYTES + 8) : length;
        const name = listing.toString("latin1", listing.readUInt16LE(at + 8), nameEnd).replace(/\0.*/s, "");
        if (name !== "." && name !== "..") yield [name, Number(listing.readBigUInt64LE(at))];
      }
    }
  }
}

function nodeOf({ mode, layout, bytes, block }: Stored): Node {
  const node = { mode, uid: 0, gid: 0, mtimeNs: 0n };
  if ((mode & constants.S_IFMT) === constants.S_IFDIR) return { ...node, entries: new Map() };
  const isFlat = layout === FLAT_PLAIN || layout === FLAT_INLINE;
  return { ...node, content: { path: Buffer.alloc(0), bytes: isFlat ? bytes : block * BLOCK_BYTES } };
}

async function list(reader: Reader, rootBytes: number): Promise<Folder> {
  const superblock = await reader.at(SUPERBLOCK_OFFSET);
  if (superblock.readUInt32LE(0) !== MAGIC) throw damaged();
  const inodesStart = superblock.readUInt32LE(40) * BLOCK_BYTES;
  const nodes = new Map<number, Node>();
  let listedBytes = 0;

  async function visit(nid: number, depth: number): Promise<Node> {
    const known = nodes.get(nid);
    if (known?.entries || depth > MAX_DEPTH) throw damaged();
    if (known) return known;
    const stored = await reader.inode(inodesStart + nid * SLOT_BYTES);
    const node = nodeOf(stored);
    nodes.set(nid, node);
    if (!node.entries) return node;
    listedBytes += stored.bytes;
    if (listedBytes > rootBytes) throw damaged();
    for await (const [name, child] of reader.entries(stored))
      node.entries.set(name, await visit(child, depth + 1));
    return node;
  }

  const top = await visit(superblock.readUInt16LE(14), 0);
  if (!isFolder(top)) throw damaged();
  return top;
}

/** The nodes have only their types and sizes. A compressed file has the size that it takes in the image. */
export function listRoot(read: ReadAt, root: ImageLayout["root"]): Promise<Folder> {
  return list(new Reader(read, root), root.bytes).catch((error: unknown) => {
    throw error instanceof RangeError ? damaged() : error;
  });
}
