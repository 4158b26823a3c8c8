// A root filesystem as metadata: nothing is unpacked, and a file's bytes stay where they are until written.
// Names are byte strings (one character for each byte), since Linux names need not be UTF-8.

import { constants } from "node:fs";
import { UnikilnError } from "../../core/errors.ts";

const { S_IFMT, S_IFDIR, S_IFLNK, S_IFREG } = constants;
const MAX_LINKS = 40;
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
  /** Where the bytes start, if the file at `path` is an archive that holds them. */
  offset?: number;
  /** Differs after any change to the file. */
  changed?: string;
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

export function newLink(target: string): Node {
  return { mode: S_IFLNK | 0o777, uid: 0, gid: 0, mtimeNs: 0n, content: Buffer.from(target) };
}

export function isFile(node: Node | undefined): node is Node & { content: Uint8Array | HostContent } {
  return node !== undefined && (node.mode & S_IFMT) === S_IFREG;
}

export function isLink(node: Node | undefined): node is Node & { content: Uint8Array } {
  return node !== undefined && (node.mode & S_IFMT) === S_IFLNK;
}

export function sizeOf({ content }: Node): number {
  return content instanceof Uint8Array ? content.length : (content?.bytes ?? 0);
}

export function pathOf(names: string[]): string {
  return Buffer.from(`/${names.join("/")}`, "latin1").toString();
}

export function namesIn(path: string): string[] {
  const names = Buffer.from(path).toString("latin1").split("/").filter(Boolean);
  if (names.some((name) => name.length > MAX_NAME_BYTES)) {
    throw new UnikilnError(
      "invalid_config",
      `${path} holds a name of over ${MAX_NAME_BYTES} bytes. Shorten it.`,
    );
  }
  return names;
}

function clash(names: string[]): UnikilnError {
  return new UnikilnError(
    "invalid_config",
    `${pathOf(names)} would be both a file and a folder in the image. Choose another path, or end it with "/" to put a file inside a folder.`,
  );
}

export interface Resolved {
  /** The path with no links in it. */
  names: string[];
  node: Node | undefined;
  /** The names of each link that was followed. */
  links: string[][];
  /** How many of the last names do not exist. */
  absent: number;
}

/** Like `realpath -m`, inside the tree: neither ".." nor a link can leave it. A loop leads to no node. */
export function resolve(root: Folder, path: string | string[]): Resolved {
  const pending = (typeof path === "string" ? namesIn(path) : path).toReversed();
  const names: string[] = [];
  const nodes: (Node | undefined)[] = [root];
  const links: string[][] = [];
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    if (name === "" || name === ".") continue;
    const node = nodes.at(-1)?.entries?.get(name);
    if (name === "..") {
      if (names.pop() !== undefined) nodes.pop();
    } else if (isLink(node)) {
      if (links.push([...names, name]) > MAX_LINKS)
        return { names: [...names, name], node: undefined, links, absent: 1 };
      const target = Buffer.from(node.content).toString("latin1");
      if (target.startsWith("/")) [names.length, nodes.length] = [0, 1];
      pending.push(...target.split("/").reverse());
    } else {
      names.push(name);
      nodes.push(node);
    }
  }
  return { names, node: nodes.at(-1), links, absent: nodes.filter((node) => !node).length };
}

/** Like `lstat`: a link is followed unless it is the last name. */
export function lookUp(root: Folder, path: string | string[]): Node | undefined {
  const names = typeof path === "string" ? namesIn(path) : path;
  const name = names.at(-1);
  return name === undefined ? root : resolve(root, names.slice(0, -1)).node?.entries?.get(name);
}

/** Like `mkdir -p`: a folder that exists is left as it is. */
export function makeFolder(root: Folder, path: string | string[], permissions?: number): Folder {
  const { names } = resolve(root, path);
  let folder = root;
  for (const [depth, name] of names.entries()) {
    const child = folder.entries.get(name) ?? newFolder(depth === names.length - 1 ? permissions : undefined);
    if (!isFolder(child)) throw clash(names.slice(0, depth + 1));
    folder.entries.set(name, child);
    folder = child;
  }
  return folder;
}

/** Puts `node` at `path`. A file replaces a file or a link, and a folder is merged into a folder. */
export function place(root: Folder, path: string | string[], node: Node): void {
  const names = typeof path === "string" ? namesIn(path) : path;
  const old = resolve(root, names).node;
  if (old && isFolder(old) !== isFolder(node)) {
    if (isLink(node) && isLink(lookUp(root, names))) return;
    throw clash(names);
  }
  if (old?.entries && node.entries) {
    for (const [name, child] of node.entries) place(root, [...names, name], child);
    Object.assign(old, node, { entries: old.entries });
  } else {
    makeFolder(root, names.slice(0, -1)).entries.set(names.at(-1) ?? "", node);
  }
}

/** Every node under `top` with its names, each folder before what it holds. */
export function* walk(top: Node, topNames: string[] = []): Generator<[string[], Node]> {
  const pending: [string[], Node][] = [[topNames, top]];
  for (let next = pending.pop(); next; next = pending.pop()) {
    yield next;
    const children = [...(next[1].entries ?? [])].sort(([a], [b]) => (a < b ? 1 : -1));
    for (const [name, child] of children) pending.push([[...next[0], name], child]);
  }
}
