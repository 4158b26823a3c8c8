// Applies a .dockerignore's patterns to a context.

import { ignoreMatcher } from "../../core/dockerfile.ts";
import { UnikilnError } from "../../core/errors.ts";
import { MAX_PATH_BYTES } from "../../core/text-limits.ts";
import { withinTimeLimit } from "./time-limit.ts";
import { type Folder, isFolder, type Node } from "./tree.ts";

const MAX_PATTERNS = 2000;

export type PathTest = (path: string) => boolean;

/** Returns a test of whether a path is ignored. */
export function readPatterns(lines: string[]): PathTest {
  const patterns = lines.filter((line) => line.trim() !== "" && !line.startsWith("#"));
  if (patterns.length > MAX_PATTERNS || patterns.some((line) => Buffer.byteLength(line) > MAX_PATH_BYTES)) {
    throw new UnikilnError(
      "too_large",
      `.dockerignore may have ${MAX_PATTERNS} patterns, each of ${MAX_PATH_BYTES} bytes. Shorten it.`,
    );
  }
  return ignoreMatcher(patterns);
}

/** `prunes` says that a folder is ignored with all that it holds, which then need not be looked at. */
export function withoutIgnored(context: Folder, ignores: PathTest, prunes: PathTest): Folder {
  function filter(folder: Folder, prefix: string): Folder {
    const entries = new Map<string, Node>();
    for (const [name, node] of folder.entries) {
      const path = prefix + Buffer.from(name, "latin1").toString();
      if (isFolder(node) && prunes(path)) continue;
      const kept = isFolder(node) ? filter(node, `${path}/`) : node;
      if (kept.entries?.size || !ignores(path)) entries.set(name, kept);
    }
    return { ...folder, entries };
  }
  return withinTimeLimit(
    "Applying .dockerignore",
    "Use fewer patterns or wildcards, or send fewer files",
    () => filter(context, ""),
  );
}
