// Reads a tree by paths that are byte strings, so that a name need not be UTF-8.

import { readPart } from "../../client/files/content.ts";
import { type Folder, isFile, type Node, type Resolved, resolve } from "../../client/files/tree.ts";

const MAX_METADATA_BYTES = 4 * 1024 * 1024;

export function find(root: Folder, path: string): Resolved & { path: string } {
  const found = resolve(root, path.split("/"));
  return { ...found, path: `/${found.names.join("/")}` };
}

/** The text of a package's list or manifest, or "" if there is none. */
export function readMetadata(root: Folder, path: string): string {
  const { node } = find(root, path);
  return isFile(node) ? readPart(node, 0, MAX_METADATA_BYTES).toString("latin1") : "";
}

/** Everything under `top`, but not what lies in a folder for which `enters` is false. */
export function* below(
  top: Node,
  topPath: string,
  enters: (name: string) => boolean = () => true,
): Generator<[path: string, node: Node]> {
  const pending: [string, Node][] = [[topPath, top]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    for (const [name, node] of next[1].entries ?? []) {
      const child: [string, Node] = [`${next[0]}/${name}`, node];
      yield child;
      if (node.entries && enters(name)) pending.push(child);
    }
  }
}

export function addTo<Value>(index: Map<string, Value[]>, key: string, value: Value): void {
  const values = index.get(key);
  if (values) values.push(value);
  else index.set(key, [value]);
}
