// The user's extra files, by the names under which a program may ask for them. The linker makes a link to each
// where the loader looks, so that a library is found wherever it was put.

import { posix } from "node:path";
import {
  type Folder,
  isFile,
  type Node,
  newLink,
  pathOf,
  place,
  resolve,
  walk,
} from "../../client/files/tree.ts";
import { readNeeds } from "./needs.ts";
import { isSupplied } from "./supply.ts";

const LIBRARY_NAME = /\.so(\.\d+)*$/;

export interface Extra {
  /** Its path in the image, with no links in it. */
  path: string;
  node: Node;
  /** Whether it was added by itself, and not as a part of a folder. */
  isNamed: boolean;
  isElf: boolean;
  isLibrary: boolean;
}

export interface Extras {
  all: Extra[];
  /** By file name and by SONAME. A file that was added by itself comes before one in a folder. */
  byName: Map<string, Extra>;
}

export const NO_EXTRAS: Extras = { all: [], byName: new Map() };

/** `paths` are where the extra files and folders are in the image. */
export async function indexExtras(root: Folder, paths: string[]): Promise<Extras> {
  const tops = new Map(paths.map((path) => resolve(root, path)).map(({ node, names }) => [node, names]));
  const extras: Extras = { all: [], byName: new Map() };
  const seen = new Set<Node>();
  for (const [top, topNames] of tops) {
    if (!top || seen.has(top)) continue;
    for (const [names, node] of walk(top, topNames)) {
      if (node.entries) seen.add(node);
      if (!isFile(node)) continue;
      const [path, needs] = [pathOf(names), await readNeeds(node)];
      const isLibrary = !!needs && (needs.soname !== undefined || LIBRARY_NAME.test(path));
      const extra = { path, node, isNamed: tops.has(node), isElf: !!needs, isLibrary };
      extras.all.push(extra);
      for (const name of [posix.basename(path), needs?.soname ?? ""]) {
        const isPlain = /^(?!\.\.?$)[^/]+$/.test(name) && Buffer.byteLength(name) <= 255;
        if (isPlain && (extra.isNamed || !extras.byName.has(name))) extras.byName.set(name, extra);
      }
    }
  }
  return extras;
}

/** Makes `path` lead to an extra file, unless the input has a file of its own there. Returns whether it did. */
export function linkTo(root: Folder, extra: Extra, path: string): boolean {
  const { node } = resolve(root, path);
  if (node && !isSupplied(node)) return false;
  place(root, path, newLink(extra.path));
  return true;
}

/** The same for an interpreter, if an extra file has its name. An upload comes with no execute bit, so it gets one. */
export function linkInterpreter(root: Folder, extras: Extras, path: string): boolean {
  const extra = extras.byName.get(posix.basename(path));
  if (!extra?.isNamed || !extra.isElf) return false;
  extra.node.mode |= 0o111;
  return linkTo(root, extra, path);
}
