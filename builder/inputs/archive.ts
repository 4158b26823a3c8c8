// A tar or zip archive: of a container image, of what a folder input holds, or of one program.

import { posix } from "node:path";
import { CONFIG_NAME, parseConfig } from "../../client/config/config-file.ts";
import { rulesInTree } from "../../client/config/rules.ts";
import { filesOf } from "../../client/files/context.ts";
import { scan } from "../../client/files/scan.ts";
import {
  type Folder,
  isFile,
  isFolder,
  isLink,
  type Node,
  newFolder,
  pathOf,
  resolve,
  walk,
} from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import { Budget } from "../archives/budget.ts";
import { fileVisitor, shown } from "../archives/entry.ts";
import { mayBeTar, readTar } from "../archives/tar.ts";
import { isZip, readZip } from "../archives/zip.ts";
import { holdsImage } from "../container/image.ts";
import type { InputKind, Source } from "./kind.ts";
import { isProgram, loadProgram } from "./program.ts";
import { refusal } from "./refusals.ts";

/** As many as an archive may hold. */
const MAX_LISTED_FILES = 500_000;
/** What macOS and Windows add. */
const LITTER = /^(__MACOSX|\.DS_Store|Thumbs\.db|\._.*)$/s;

/** Takes out the litter, the owners of another machine, and any folder that wraps everything. */
function tidy(root: Folder): Folder {
  for (const [, node] of walk(root)) {
    Object.assign(node, { uid: 0, gid: 0 });
    for (const name of node.entries?.keys() ?? []) if (LITTER.test(name)) node.entries?.delete(name);
  }
  let top = root;
  for (
    let [only] = top.entries.values();
    top.entries.size === 1 && only && isFolder(only);
    [only] = top.entries.values()
  )
    top = only;
  return top;
}

/** Such a link could reach nothing, but its maker meant it to, and should know. */
export function checkLinks(root: Folder, label: string): void {
  for (const [names, node] of walk(root)) {
    if (!isLink(node)) continue;
    const target = Buffer.from(node.content).toString("latin1");
    if (target.startsWith("/") || /^\.\.(\/|$)/.test(posix.join(...names.slice(0, -1), target))) {
      throw refusal(
        label,
        `holds the link ${shown(names.join("/"))} to ${shown(target)}, which leaves the archive. Put the file itself there, or leave the link out.`,
      );
    }
  }
}

/**
 * Each use of a folder gets its own copy, or one that is placed inside itself would have no end. A short list could
 * name a large folder many times, so the copies together have a limit.
 */
function folderCopier(): (node: Node) => Node {
  let count = 0;
  return function copy(node: Node): Node {
    if (++count > MAX_LISTED_FILES) {
      throw new UnikilnError(
        "too_large",
        `"files" in ${CONFIG_NAME} comes to over ${MAX_LISTED_FILES} files. Leave some out.`,
      );
    }
    if (!isFolder(node)) return node;
    return { ...node, entries: new Map([...node.entries].map(([name, child]) => [name, copy(child)])) };
  };
}

/** Its paths lead into the archive, never to this machine. */
async function configured(root: Folder, file: Node, label: string): Promise<Source> {
  function inside(path: string): Node {
    const { node } = resolve(root, path);
    if (node && !/^(\/|\.\.(\/|$))/.test(posix.normalize(path))) return node;
    throw new UnikilnError(
      "invalid_config",
      `${CONFIG_NAME} names ${path}, which is not in ${label}. Give a path inside the archive.`,
    );
  }
  const config = parseConfig(file, CONFIG_NAME, inside, (folder) => rulesInTree(root, folder));
  const copy = folderCopier();
  const files = config.files.map((file) => ({ ...file, node: copy(inside(file.host)) }));
  if (!config.program) return { context: filesOf(root, label), archive: true, config: { ...config, files } };
  checkLinks(root, label);
  return { program: await loadProgram(inside(config.program), config.program), config: { ...config, files } };
}

export const archive: InputKind = {
  matches: ({ start }) => !!start && (isZip(start) || mayBeTar(start)),

  async load({ path, name, start }, workspace) {
    const [unpacked, budget] = [newFolder(), new Budget(name)];
    const visit = fileVisitor(unpacked, budget);
    if (start && isZip(start)) await readZip(path, visit, budget, workspace);
    else await readTar(scan(path, undefined), visit, budget, workspace);

    const root = tidy(unpacked);
    if (holdsImage(root)) return { saved: root, label: name };
    const context = filesOf(root, name);
    const config = context.file(CONFIG_NAME);
    if (config) return configured(root, config, name);
    const [only] = root.entries;
    if (only && root.entries.size === 1 && isFile(only[1]) && isProgram(only[1])) {
      return { program: await loadProgram(only[1], pathOf([only[0]]).slice(1)) };
    }
    return { context, archive: true };
  },
};
