/** Reads a file of firewall rules, with those that it includes. They must lie in its folder, or below. */
import { readdirSync, realpathSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { MAX_RULES_BYTES } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { matches } from "../../core/needed-files.ts";
import { decodeSource } from "../../core/text.ts";
import { joinIncludes } from "../../formats/firewall/includes.ts";
import { readPart } from "../files/content.ts";
import { scan } from "../files/scan.ts";
import { type Folder, isFile, type Node, resolve, sizeOf } from "../files/tree.ts";

const MAX_INCLUDES = 1000;

/** Each gives `undefined` if there is no such thing at the path. */
export interface RuleFolder {
  file(path: string): Node | undefined;
  names(path: string): string[] | undefined;
}

export function rulesOnHost(folder: string): RuleFolder {
  /** A link may not lead out of the folder, which may be someone else's work. */
  function inside<T>(path: string, read: (real: string) => T): T | undefined {
    try {
      const real = realpathSync(join(folder, path));
      return join(real, "/").startsWith(join(realpathSync(folder), "/")) ? read(real) : undefined;
    } catch {
      return undefined;
    }
  }
  return {
    file: (path) => inside(path, (real) => (statSync(real).isFile() ? scan(real, undefined) : undefined)),
    names: (path) => inside(path, (real) => readdirSync(real)),
  };
}

export function rulesInTree(root: Folder, folder: string): RuleFolder {
  const at = (path: string): Node | undefined => resolve(root, posix.join(folder, path)).node;
  return {
    file: (path) => [at(path)].find(isFile),
    names: (path) => {
      const entries = at(path)?.entries;
      return entries && [...entries.keys()].map((name) => Buffer.from(name, "latin1").toString());
    },
  };
}

export function readRules(file: Node, name: string, folder?: RuleFolder): string {
  const invalid = (fault: string): UnikilnError => new UnikilnError("invalid_config", `${name} ${fault}`);
  let [bytes, files] = [0, 0];
  function read(node: Node | undefined, path: string): string {
    if (!node) throw invalid(`includes ${path}, which cannot be read.`);
    bytes += sizeOf(node);
    if (bytes > MAX_RULES_BYTES) throw invalid("has over 16 MiB of rules. Gather them in sets.");
    if (files++ > MAX_INCLUDES)
      throw invalid(`includes over ${MAX_INCLUDES} files. Does one include itself?`);
    return decodeSource(readPart(node, 0, MAX_RULES_BYTES), path);
  }
  function find(path: string): string[] | undefined {
    const [parent, pattern] = [posix.dirname(path), posix.basename(path)];
    if (!/[*?[]/.test(pattern)) return folder?.file(path) && [path];
    const names = folder?.names(parent)?.filter((it) => !it.startsWith(".") && matches(pattern, it));
    return names
      ?.sort()
      .map((it) => posix.join(parent, it))
      .filter((it) => folder?.file(it));
  }
  const text = read(file, name);
  if (!/^[^\S\n\u2028\u2029]*[^#\s]/m.test(text))
    throw invalid("holds no rules. Was it saved without root's rights?");
  return joinIncludes(text, { find, read: (path) => read(folder?.file(path), path) });
}
