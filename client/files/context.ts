// Finds the Dockerfile among a user's files, and says which of them an engine gets.

import { existsSync, readdirSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { ignoreFilesOf, isDockerfilePath, isForeignPath, topDockerfile } from "../../core/dockerfile.ts";
import { UnikilnError } from "../../core/errors.ts";
import { decodeSource } from "../../core/text.ts";
import { readPart } from "./content.ts";
import { reading } from "./file-error.ts";
import { readPatterns, withoutIgnored } from "./ignore.ts";
import { fileIdentity, scan } from "./scan.ts";
import { type Folder, isFile, type Node, pathOf, resolve, sizeOf, walk } from "./tree.ts";

export const MAX_DOCKERFILE_BYTES = 1024 * 1024;

/** A user's files. Those of a folder are read only when asked for, so that what is ignored costs nothing. */
export interface Files {
  label: string;
  /** The file at a path inside, if there is one. */
  file(path: string): Node | undefined;
  topNames(): string[];
  /** Everything but the folders that `prune` names. */
  tree(prune: (path: string) => boolean): Folder;
}

export interface Recipe {
  /** As UTF-8 with LF, however it was saved. */
  dockerfile: string;
  /** What to call the Dockerfile in a message. */
  label: string;
  context: Folder;
}

export function filesOf(root: Folder, label: string): Files {
  return {
    label,
    file: (path) => [resolve(root, path).node].find(isFile),
    topNames: () => [...root.entries.keys()],
    tree: () => root,
  };
}

export function filesIn(folder: string, output: string, label: string = folder): Files {
  return {
    label,
    file(name) {
      const path = join(folder, name);
      return existsSync(path) && statSync(path).isFile() ? scan(path, undefined) : undefined;
    },
    topNames: () => reading(folder, () => readdirSync(folder)),
    tree: (prune) => scan(folder, fileIdentity(output), prune) as Folder,
  };
}

export function readSavedText(node: Node, label: string): string {
  if (sizeOf(node) > MAX_DOCKERFILE_BYTES)
    throw new UnikilnError("too_large", `${label} is over 1 MiB. Shorten it.`);
  return decodeSource(readPart(node, 0, MAX_DOCKERFILE_BYTES), label);
}

function chooseDockerfile(files: Files, named: string | undefined): string {
  const chosen =
    named === undefined ? topDockerfile(files.topNames()) : posix.normalize(named.replaceAll("\\", "/"));
  if (chosen && files.file(chosen)) return chosen;
  const found = [...walk(files.tree(isForeignPath))]
    .filter(([, node]) => isFile(node))
    .map(([names]) => pathOf(names).slice(1))
    .filter(isDockerfilePath);
  // The name may start with a folder that wrapped the whole archive.
  const meant = named ? found.filter((path) => chosen?.replace(/^[^/]*\//, "") === path) : found;
  if (meant.length === 1 && meant[0]) return meant[0];
  const fault = named
    ? `has no file ${named}`
    : `holds ${found.length > 0 ? "several Dockerfiles" : "no Dockerfile, and no unikiln.yaml that names a program"}`;
  const remedy =
    found.length > 0
      ? `Set "dockerfile" to one of: ${found.slice(0, 10).join(", ")}`
      : "Add one, or use the program itself";
  throw new UnikilnError("unsupported_input", `${files.label} ${fault}. ${remedy}.`);
}

/** The files that the ignore file of `dockerfile` leaves, and those that `needed` names. */
export function contextOf(files: Files, dockerfile: string, needed: string[] = []): Folder {
  const ignoreFile = ignoreFilesOf(dockerfile).map(files.file).find(Boolean);
  const patterns = ignoreFile ? readSavedText(ignoreFile, ".dockerignore").split("\n") : [];
  const all = [...patterns, ...needed.map((path) => `!${path}`)];
  const ignores = readPatterns(patterns.length > 0 ? all : []);
  const exceptions = all
    .filter((line) => line.trim().startsWith("!"))
    .map((line) => posix.join("/", line.trim().slice(1)).split("/")[1] ?? "");
  const mayHoldException = (path: string): boolean =>
    exceptions.some((top) => /[*?[\\]/.test(top) || top === path.split("/")[0]);
  const prunes = (path: string): boolean => ignores(path) && !mayHoldException(path);
  return withoutIgnored(files.tree(prunes), ignores, prunes);
}

export function readRecipe(files: Files, named: string | undefined): Recipe {
  const label = chooseDockerfile(files, named);
  return {
    dockerfile: readSavedText(files.file(label) as Node, label),
    label,
    context: contextOf(files, label),
  };
}
