/** Finds and reads the files with which a unikiln.yaml seeds its companions. */
import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { decodeText, requireIntact } from "../../core/text.ts";
import { readPart } from "../files/content.ts";
import { reading } from "../files/file-error.ts";
import { scan } from "../files/scan.ts";
import { isFile, type Node, sizeOf } from "../files/tree.ts";

function badSeed(name: string, why: string): UnikilnError {
  return new UnikilnError("invalid_config", `The seed file ${name} ${why}.`);
}

/** The folder may be someone else's work, so a seed must lie inside it. */
export function seedsIn(folder: string): (name: string) => Node {
  return (name) => {
    const path = reading(name, () => realpathSync(resolve(folder, name)));
    if (path.startsWith(join(realpathSync(folder), "/"))) return scan(path, undefined);
    throw badSeed(name, "must be in the folder of its unikiln.yaml");
  };
}

export function readSeed(name: string, node: Node): string {
  if (!isFile(node) || sizeOf(node) > 256 * 1024) throw badSeed(name, "must be a file of at most 256 KiB");
  return requireIntact(decodeText(readPart(node, 0, sizeOf(node))), name);
}
