// Writes a tree's folders, files and links as a tar stream, all owned by root.

import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { pack } from "tar-stream";
import { streamOf } from "./content.ts";
import { type Folder, isFile, isFolder, isLink, pathOf, sizeOf, walk } from "./tree.ts";

export async function writeTar(root: Folder, destination: NodeJS.WritableStream): Promise<void> {
  const tar = pack();
  async function fill(): Promise<void> {
    for (const [names, node] of walk(root)) {
      if (names.length === 0) continue;
      const mtime = new Date(Number(node.mtimeNs < 0n ? 0n : node.mtimeNs / 1_000_000n));
      const header = { name: pathOf(names).slice(1), mode: node.mode & 0o7777, mtime };
      if (isFolder(node)) tar.entry({ ...header, type: "directory" });
      else if (isFile(node)) await pipeline(streamOf(node), tar.entry({ ...header, size: sizeOf(node) }));
      else if (isLink(node))
        tar.entry({ ...header, type: "symlink", linkname: Buffer.from(node.content).toString() });
    }
    tar.finalize();
  }
  await Promise.all([pipeline(Readable.from(tar), destination), fill().catch((error) => tar.destroy(error))]);
}
