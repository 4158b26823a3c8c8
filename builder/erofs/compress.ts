// Compresses a tree's files for EROFS, into one temporary file that holds their blocks as they will lie on the disk.
//
// Each file is cut into extents of one size, which are compressed apart. So a guest decompresses only the extents that
// it uses, and every extent begins at the start of a page, which our kernel relies on.

import { createWriteStream } from "node:fs";
import { type FileHandle, open, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { readPart } from "../../client/files/content.ts";
import { fileError } from "../../client/files/file-error.ts";
import { type Folder, type HostContent, isFile, type Node, sizeOf, walk } from "../../client/files/tree.ts";
import { roundUp } from "../../core/image.ts";
import { blocksOf, compressFiles } from "../../host/lz4.ts";
import type { Workspace } from "../workspace.ts";
import { BLOCK_BYTES, type Compressed, EXTENT_BYTES } from "./format.ts";
import { contentOf } from "./write.ts";

/** A file that LZ4 hardly shortens stays as it is, and so can be used with no copy. */
const LEAST_SAVING = 0.03;
/** What one run of the compressor is given. */
const BATCH = { files: 500, bytes: 64 << 20 };

function* batchesOf(files: Node[]): Generator<Node[]> {
  for (let start = 0; start < files.length; ) {
    let [end, bytes] = [start, 0];
    while (end < files.length && end - start < BATCH.files && bytes < BATCH.bytes)
      bytes += sizeOf(files[end++] as Node);
    yield files.slice(start, end);
    start = end;
  }
}

/** Appends the file's blocks to `spool`, at the place that `at` names. Gives nothing if that saves too little. */
async function store(
  node: Node,
  copy: string,
  spool: FileHandle,
  at: HostContent,
): Promise<Compressed | undefined> {
  const extents: Compressed["extents"] = [];
  let [done, bytes] = [0, 0];
  for await (const block of blocksOf(copy)) {
    const length = Math.min(EXTENT_BYTES, sizeOf(node) - done);
    const pages = Math.ceil(length / BLOCK_BYTES);
    const isPlain = !block || roundUp(block.length, BLOCK_BYTES) >= pages * BLOCK_BYTES;
    const data = isPlain
      ? readPart({ ...node, content: { path: Buffer.from(copy), bytes: sizeOf(node) } }, done, length)
      : block;
    const stored = Buffer.alloc(roundUp(data.length, BLOCK_BYTES));
    // Linux finds an LZ4 block's start by skipping zeros.
    data.copy(stored, isPlain ? 0 : stored.length - data.length);
    await spool.write(stored, 0, stored.length, (at.offset ?? 0) + bytes);
    extents.push({ pages, blocks: stored.length / BLOCK_BYTES, isPlain });
    [done, bytes] = [done + length, bytes + stored.length];
  }
  const isWorthIt = bytes <= roundUp(sizeOf(node), BLOCK_BYTES) * (1 - LEAST_SAVING);
  return isWorthIt ? { extents, stored: { ...at, bytes } } : undefined;
}

/** By file, for those that gain. */
export async function compressTree(root: Folder, workspace: Workspace): Promise<Map<Node, Compressed>> {
  const files = new Set(
    [...walk(root)].map(([, node]) => node).filter((it) => isFile(it) && sizeOf(it) > BLOCK_BYTES),
  );
  const [path, compressed] = [workspace.newPath(), new Map<Node, Compressed>()];
  const spool = await open(path, "wx");
  try {
    let offset = 0;
    for (const batch of batchesOf([...files])) {
      const copies = new Map(batch.map((node) => [node, workspace.newPath()]));
      for (const [node, copy] of copies) await pipeline(contentOf(node.content), createWriteStream(copy));
      await compressFiles([...copies.values()], EXTENT_BYTES, workspace.signal).finally(() =>
        workspace.throwIfCancelled(),
      );
      for (const [node, copy] of copies) {
        const file = await store(node, copy, spool, { path: Buffer.from(path), bytes: 0, offset });
        if (file) compressed.set(node, file);
        offset += file?.stored.bytes ?? 0;
        await Promise.all([rm(copy), rm(`${copy}.lz4`)]);
      }
    }
    return compressed;
  } catch (error) {
    throw fileError(error, "write", path);
  } finally {
    await spool.close();
  }
}
