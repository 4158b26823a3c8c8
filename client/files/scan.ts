// Describes this machine's files as tree nodes. Only the path that the user named is followed if it is a link.

import { type BigIntStats, lstatSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { UnikilnError } from "../../core/errors.ts";
import { reading } from "./file-error.ts";
import type { Node } from "./tree.ts";

const SLASH = Buffer.from("/");

function identityOf(stats: BigIntStats): string {
  return `${stats.dev}:${stats.ino}`;
}

/** What stays the same across a file's names, or `undefined` if there is no such file. */
export function fileIdentity(path: string | Buffer): string | undefined {
  try {
    return identityOf(statSync(path, { bigint: true }));
  } catch {
    return undefined;
  }
}

/** Keeps modes, times and links. Everything belongs to root, since this machine's users are not the guest's. */
export function scan(
  hostPath: string,
  leaveOut: string | undefined,
  prune?: (relativePath: string) => boolean,
): Node {
  const linked = new Map<string, Node>();

  function describe(path: Buffer, stats: BigIntStats): Node {
    const known = linked.get(identityOf(stats));
    if (known) return known;
    const node: Node = { mode: Number(stats.mode), uid: 0, gid: 0, mtimeNs: stats.mtimeNs };
    if (stats.isDirectory()) return { ...node, entries: childrenOf(path) };
    if (stats.isFile())
      node.content = { path, bytes: Number(stats.size), changed: `${stats.ino}:${stats.ctimeNs}` };
    else if (stats.isSymbolicLink()) node.content = reading(path, () => readlinkSync(path, "buffer"));
    else node.device = Number(BigInt.asUintN(32, stats.rdev));
    if (stats.nlink > 1n) linked.set(identityOf(stats), node);
    return node;
  }

  function childrenOf(folder: Buffer): Map<string, Node> {
    const entries = new Map<string, Node>();
    for (const name of reading(folder, () => readdirSync(folder, "buffer"))) {
      const path = Buffer.concat([folder, SLASH, name]);
      if (prune?.(path.toString("utf8", Buffer.byteLength(hostPath) + 1))) continue;
      const stats = reading(path, () => lstatSync(path, { bigint: true }));
      if (identityOf(stats) !== leaveOut) entries.set(name.toString("latin1"), describe(path, stats));
    }
    return entries;
  }

  const stats = reading(hostPath, () => statSync(hostPath, { bigint: true }));
  if (!stats.isFile() && !stats.isDirectory()) {
    throw new UnikilnError(
      "invalid_config",
      `${hostPath} is a pipe or a device. Save its contents to a file first.`,
    );
  }
  return describe(Buffer.from(hostPath), stats);
}
