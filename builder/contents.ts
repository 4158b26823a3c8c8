// Says what takes the space in a tree, in a few parts.

import { posix } from "node:path";
import { type Folder, isFile, type Node, sizeOf } from "../client/files/tree.ts";
import type { Part } from "../core/build.ts";

const MAX_PARTS = 16;
const MAX_DEPTH = 12;

interface Sized extends Part {
  children: Sized[];
}

/** A file with several names counts under the first. */
function measure(node: Node, path: string, counts: (node: Node) => boolean, seen: Set<Node>): Sized {
  if (!node.entries) {
    const isNew = isFile(node) && !seen.has(node) && counts(node);
    seen.add(node);
    return { path, bytes: isNew ? sizeOf(node) : 0, files: Number(isNew), children: [] };
  }
  const sized: Sized = { path, bytes: 0, files: 0, children: [] };
  for (const name of [...node.entries.keys()].sort()) {
    const child = measure(
      node.entries.get(name) as Node,
      posix.join(path, Buffer.from(name, "latin1").toString()),
      counts,
      seen,
    );
    sized.bytes += child.bytes;
    sized.files += child.files;
    if (child.files > 0) sized.children.push(child);
  }
  sized.children =
    path.split("/").length > MAX_DEPTH
      ? []
      : sized.children.sort((a, b) => b.bytes - a.bytes).slice(0, MAX_PARTS);
  return sized;
}

/** Takes the largest thing inside any part as a part of its own, again and again. */
export function partsOf(root: Folder, counts: (node: Node) => boolean = () => true): Part[] {
  const parts = [measure(root, "/", counts, new Set())];
  const inner = (part: Sized): number => part.children[0]?.bytes ?? -1;
  while (parts.filter(({ files }) => files > 0).length < MAX_PARTS) {
    const parent = parts.reduce((best, part) => (inner(part) > inner(best) ? part : best));
    const child = parent.children.shift();
    if (!child) break;
    Object.assign(parent, {
      bytes: parent.bytes - child.bytes,
      files: parent.files - child.files,
      rest: true,
    });
    parts.push(child);
  }
  return parts
    .filter(({ files }) => files > 0)
    .map(({ children, ...part }) => part)
    .sort((a, b) => b.bytes - a.bytes);
}
