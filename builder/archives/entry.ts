// Puts an archive's entries in a tree. Nothing is written under an archive's names, so none can reach this machine.

import {
  type Folder,
  isFolder,
  isLink,
  lookUp,
  makeFolder,
  type Node,
  pathOf,
  resolve,
} from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Budget } from "./budget.ts";

const MAX_PATH_BYTES = 4095;
const WHITEOUT = ".wh.";
const OPAQUE = ".wh..wh..opq";

/** Names are byte strings, as in a tree. */
export type Entry = { name: string } & ({ node: Node } | { hardLinkTo: string });
export type Visit = (entry: Entry) => void;

export function badArchive(label: string, fault: string): UnikilnError {
  return new UnikilnError("unsupported_input", `${label} ${fault}. Make the archive again.`);
}

export function shown(name: string): string {
  return JSON.stringify(Buffer.from(name.slice(0, 200), "latin1").toString());
}

function split(name: string, label: string): string[] {
  const names = name.split("/").filter((each) => each !== "" && each !== ".");
  if (names.includes(".."))
    throw badArchive(label, `holds the path ${shown(name)}, which leaves the archive`);
  if (name.length > MAX_PATH_BYTES || name.includes("\0") || names.some((each) => each.length > 255)) {
    throw badArchive(label, `holds the path ${shown(name)}, which is too long or not one that Linux allows`);
  }
  return names;
}

/** A later entry replaces an earlier one, but a folder keeps what a folder before it held. */
function insert(root: Folder, names: string[], entry: Entry, budget: Budget): Node {
  const { label } = budget;
  const node = "node" in entry ? entry.node : lookUp(root, split(entry.hardLinkTo, label));
  if (!node || ("hardLinkTo" in entry && isFolder(node))) {
    throw badArchive(label, `holds the hard link ${shown(entry.name)}, whose file is not in the archive`);
  }
  const target = isLink(node) ? node.content : undefined;
  if (target && (target.length === 0 || target.length > MAX_PATH_BYTES)) {
    throw badArchive(label, `holds the link ${shown(entry.name)}, whose target is empty or too long`);
  }
  const parent = resolve(root, names.slice(0, -1));
  if (parent.node && !isFolder(parent.node))
    throw badArchive(label, `holds ${shown(entry.name)} inside a file`);
  if (pathOf(parent.names).length > MAX_PATH_BYTES)
    throw badArchive(label, "holds folders nested too deeply");
  budget.count(parent.node ? 1 : 1 + parent.absent, entry.name.length + (target?.length ?? 0));
  const folder = parent.node ?? makeFolder(root, parent.names);
  const name = names.at(-1);
  const old = name === undefined ? root : folder.entries.get(name);
  if (old?.entries && node.entries) return Object.assign(old, node, { entries: old.entries });
  if (name !== undefined) folder.entries.set(name, node);
  return node;
}

/** For an archive of a user's files, where a path has no business being absolute or going through a link. */
export function fileVisitor(root: Folder, budget: Budget): Visit {
  return (entry) => {
    const names = split(entry.name, budget.label);
    const isOutside = entry.name.startsWith("/") && names.length > 0;
    if (isOutside || resolve(root, names.slice(0, -1)).links.length > 0) {
      const how = isOutside ? "leaves the archive" : "goes through a link";
      throw badArchive(budget.label, `holds the path ${shown(entry.name)}, which ${how}`);
    }
    insert(root, names, entry, budget);
  };
}

/** For one layer of an image, whose whiteouts remove what the layers below it hold (OCI image spec, layer.md). */
export function layerVisitor(root: Folder, budget: Budget): Visit {
  const added = new Set<Node>();

  function removeOlder(folder: Node, name: string): void {
    const node = folder.entries?.get(name);
    if (!node) return;
    for (const child of node.entries?.keys() ?? []) removeOlder(node, child);
    if (!added.has(node) && !node.entries?.size) folder.entries?.delete(name);
  }

  return (entry) => {
    const names = split(entry.name, budget.label);
    const name = names.at(-1) ?? "";
    if (!name.startsWith(WHITEOUT)) {
      added.add(insert(root, names, entry, budget));
      return;
    }
    budget.count(1, 0);
    const folder = resolve(root, names.slice(0, -1)).node;
    if (!folder?.entries) return;
    if (name === OPAQUE) for (const child of folder.entries.keys()) removeOlder(folder, child);
    else folder.entries.delete(name.slice(WHITEOUT.length));
  };
}
