// A root filesystem as metadata: nothing is unpacked, and a file's bytes stay where they are until written.
// Names are byte strings (one character for each byte), since Linux names need not be UTF-8.

import { constants } from "node:fs";
import { posix } from "node:path";
import { UnikilnError } from "../core/errors.ts";

const { S_IFDIR, S_IFREG } = constants;
const MAX_NAME_BYTES = 255;

/** A node that appears under several names is one file with hard links. */
export interface Node {
  /** The type and the permissions, as in `st_mode`. */
  mode: number;
  uid: number;
  gid: number;
  mtimeNs: bigint;
  /** A folder's children. */
  entries?: Map<string, Node>;
  /** A regular file's bytes, or a symbolic link's target. */
  content?: Uint8Array | HostContent;
  /** A device's number, in Linux's 32-bit encoding. */
  device?: number;
}

export interface HostContent {
  path: Buffer;
  bytes: number;
}

export type Folder = Node & { entries: Map<string, Node> };

export function isFolder(node: Node): node is Folder {
  return node.entries !== undefined;
}

export function newFolder(permissions: number = 0o755): Folder {
  return { mode: S_IFDIR | permissions, uid: 0, gid: 0, mtimeNs: 0n, entries: new Map() };
}

export function newFile(content: Uint8Array | HostContent, permissions: number = 0o644): Node {
  return { mode: S_IFREG | permissions, uid: 0, gid: 0, mtimeNs: 0n, content };
}

function namesIn(path: string): string[] {
  const names = Buffer.from(posix.normalize(path)).toString("latin1").split("/").filter(Boolean);
  if (names.some((name) => name.length > MAX_NAME_BYTES)) {
    throw new UnikilnError(
      "invalid_config",
      `${path} holds a name of over ${MAX_NAME_BYTES} bytes. Shorten it.`,
    );
  }
  return names;
}

function clash(names: string[]): UnikilnError {
  const path = Buffer.from(`/${names.join("/")}`, "latin1").toString();
  return new UnikilnError(
    "invalid_config",
    `${path} would be both a file and a folder in the image. Choose another path, or end it with "/" to put a file inside a folder.`,
  );
}

/** Links are not followed. */
export function lookUp(root: Folder, path: string): Node | undefined {
  return namesIn(path).reduce<Node | undefined>((node, name) => node?.entries?.get(name), root);
}

/** Like `mkdir -p`: a folder that exists is left as it is. */
export function makeFolder(root: Folder, path: string, permissions?: number): Folder {
  return descend(root, namesIn(path), permissions);
}

function descend(root: Folder, names: string[], lastPermissions?: number): Folder {
  let folder = root;
  for (const [depth, name] of names.entries()) {
    const child =
      folder.entries.get(name) ?? newFolder(depth === names.length - 1 ? lastPermissions : undefined);
    if (!isFolder(child)) throw clash(names.slice(0, depth + 1));
    folder.entries.set(name, child);
    folder = child;
  }
  return folder;
}

function merge(old: Node | undefined, added: Node, names: string[]): Node {
  if (old && isFolder(old) !== isFolder(added)) throw clash(names);
  if (!old?.entries || !added.entries) return added;
  for (const [name, child] of added.entries) {
    old.entries.set(name, merge(old.entries.get(name), child, [...names, name]));
  }
  return Object.assign(old, added, { entries: old.entries });
}

/** Puts `node` at `path`. A file replaces a file, and a folder is merged into a folder. */
export function place(root: Folder, path: string, node: Node): void {
  const names = namesIn(path);
  const name = names.at(-1);
  if (name === undefined) {
    merge(root, node, []);
    return;
  }
  const parent = descend(root, names.slice(0, -1));
  parent.entries.set(name, merge(parent.entries.get(name), node, names));
}
