// Writes a folder as a tar archive for uploading, with only the files that its build needs.

import { createWriteStream } from "node:fs";
import { isDockerfilePath, isForeignPath } from "../../core/dockerfile.ts";
import { type FolderReader, findNeededFiles, type NeededFiles } from "../../core/needed-files.ts";
import { CONFIG_NAME, readConfig } from "../config/config-file.ts";
import { contextOf, type Files, filesIn, readSavedText } from "./context.ts";
import { type Folder, isFolder, isLink, type Node, newFile, pathOf, walk } from "./tree.ts";
import { writeTar } from "./write-tar.ts";

function readerOf(files: Files): FolderReader {
  return {
    topNames: files.topNames(),
    async readText(path) {
      const node = files.file(path);
      return node && readSavedText(node, path);
    },
    findDockerfiles: () =>
      [...walk(files.tree(isForeignPath))]
        .filter(([, node]) => !isFolder(node))
        .map(([names]) => pathOf(names).slice(1))
        .filter(isDockerfilePath),
  };
}

/** Drops what was scanned only because it might have led to something needed. */
function withNeededOnly(folder: Folder, needed: NeededFiles, prefix = ""): Folder {
  const entries = new Map<string, Node>();
  for (const [name, node] of folder.entries) {
    const path = prefix + pathOf([name]).slice(1);
    const kept = isFolder(node) ? withNeededOnly(node, needed, `${path}/`) : node;
    if (kept.entries?.size || needed.needOf(path) === "needed") entries.set(name, kept);
  }
  return { ...folder, entries };
}

/** Folders that are not needed are never read. */
function scanNeeded(files: Files, needed: NeededFiles): { root: Folder; withheld: string[] } {
  const withheld: string[] = [];
  function isLeftOut(path: string): boolean {
    const need = needed.needOf(path);
    if (need === "withheld") withheld.push(path);
    return need === "withheld" || need === "unneeded";
  }
  const narrowed: Files = { ...files, tree: (prune) => files.tree((path) => prune(path) || isLeftOut(path)) };
  const { dockerfile, listed } = needed;
  const root = dockerfile
    ? contextOf(
        narrowed,
        dockerfile,
        listed.map((path) => path || "**"),
      )
    : narrowed.tree(() => false);
  const followed = [...walk(root)].filter(
    ([names, node]) =>
      isLink(node) && needed.followLink(pathOf(names).slice(1), Buffer.from(node.content).toString()),
  );
  return followed.length > 0 ? scanNeeded(files, needed) : { root: withNeededOnly(root, needed), withheld };
}

/** Returns the private files that a local build would have had, and that the archive lacks. */
export async function packFolder(folder: string, output: string, dockerfile?: string): Promise<string[]> {
  const files = filesIn(folder, output);
  // A fault in it is reported before anything is uploaded.
  if (files.file(CONFIG_NAME)) readConfig(`${folder}/${CONFIG_NAME}`);
  const needed = await findNeededFiles(readerOf(files), dockerfile);
  const { root, withheld } = scanNeeded(files, needed);
  if (needed.needsAnchor([...root.entries.keys()]))
    root.entries.set(".dockerignore", newFile(Buffer.alloc(0)));
  await writeTar(root, createWriteStream(output));
  return withheld.sort();
}
