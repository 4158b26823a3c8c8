// The paths that the `keep` setting names.

import { withinTimeLimit } from "../../client/files/time-limit.ts";
import { type Folder, namesIn } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import { find } from "./files.ts";

/** `pieces` are the texts before, between and after a pattern's stars. */
function matches(name: string, [first = "", ...pieces]: string[]): boolean {
  let at = first.length;
  for (const piece of pieces.slice(0, -1)) {
    if (!name.includes(piece, at)) return false;
    at = name.indexOf(piece, at) + piece.length;
  }
  return name.startsWith(first) && name.slice(at).endsWith(pieces.at(-1) ?? "");
}

/** `*` stands for any part of one name. */
function expand(root: Folder, pattern: string): string[] {
  let paths = [""];
  for (const part of namesIn(pattern)) {
    const pieces = part.split("*");
    paths = paths.flatMap((path) => {
      const entries = find(root, path).node?.entries ?? new Map();
      const names =
        pieces.length > 1
          ? [...entries.keys()].filter((name) => matches(name, pieces))
          : [part].filter((name) => entries.has(name));
      return names.map((name) => `${path}/${name}`);
    });
  }
  if (paths.length > 0) return paths;
  throw new UnikilnError(
    "invalid_config",
    `"keep" names ${pattern}, which is not in the image. Check the path.`,
  );
}

/** The paths are byte strings. */
export function expandPatterns(root: Folder, patterns: string[]): string[] {
  return withinTimeLimit('Matching "keep"', "Use fewer patterns or wildcards", () => [
    ...new Set(patterns.flatMap((pattern) => expand(root, pattern))),
  ]);
}
