// The folders that an image's own files tell its loader to search. Those files are a user's, so each has a limit.

import { readTable } from "../../client/files/content.ts";
import { type Folder, resolve } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";

export const MUSL_PATH_FILE = "/etc/ld-musl-x86_64.path";
const MUSL_FOLDERS = ["/lib", "/usr/local/lib", "/usr/lib"];
const MAX_CONFIG_BYTES = 64 * 1024;
const MAX_CONFIG_FILES = 256;
const MAX_FOLDERS = 1024;

/** Returns each folder once. `source` says where they are listed. */
export function limitFolders(folders: string[], source: string): string[] {
  const distinct = [...new Set(folders)];
  if (distinct.length <= MAX_FOLDERS) return distinct;
  throw new UnikilnError(
    "too_large",
    `${source} lists over ${MAX_FOLDERS} folders to search for libraries. Leave some out.`,
  );
}

export function glibcFolders(root: Folder): string[] {
  const included = [...(resolve(root, "/etc/ld.so.conf.d").node?.entries?.keys() ?? [])].sort();
  if (included.length > MAX_CONFIG_FILES) {
    throw new UnikilnError(
      "too_large",
      `The image's /etc/ld.so.conf.d holds over ${MAX_CONFIG_FILES} files. Leave some out.`,
    );
  }
  const folders = ["/etc/ld.so.conf", ...included.map((name) => `/etc/ld.so.conf.d/${name}`)]
    .flatMap((path) => readTable(root, path, MAX_CONFIG_BYTES).match(/^[ \t]*\/[^#\n]*/gm) ?? [])
    .map((line) => line.trim());
  return limitFolders(folders, "The image's ld.so.conf");
}

export function muslFolders(root: Folder): string[] {
  const listed = readTable(root, MUSL_PATH_FILE, MAX_CONFIG_BYTES).match(/[^:\n]+/g);
  return limitFolders(listed ?? MUSL_FOLDERS, `The image's ${MUSL_PATH_FILE}`);
}
