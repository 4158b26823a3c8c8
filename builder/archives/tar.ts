// Reads a tar archive, compressed or not. Its files' bytes stay in the archive, or in one decompressed copy of it.

import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { type Duplex, PassThrough, Duplex as Stream } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { extract, type Header as TarHeader } from "tar-stream";
import { readPart, streamOf } from "../../client/files/content.ts";
import type { HostContent, Node } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import { startChild } from "../../host/child.ts";
import { findTool } from "../../host/tools.ts";
import type { Workspace } from "../workspace.ts";
import type { Budget } from "./budget.ts";
import { badArchive, type Entry, shown, type Visit } from "./entry.ts";

const TYPES: Record<string, number> = {
  file: constants.S_IFREG,
  "contiguous-file": constants.S_IFREG,
  directory: constants.S_IFDIR,
  symlink: constants.S_IFLNK,
  "character-device": constants.S_IFCHR,
  "block-device": constants.S_IFBLK,
  fifo: constants.S_IFIFO,
};
const MAGICS = { gzip: "\x1f\x8b", zstd: "\x28\xb5\x2f\xfd", xz: "\xfd7zXZ\0", bzip2: "BZh" };

type Header = TarHeader & { byteOffset: number; pax: Record<string, string> | null };

function compressionOf(start: Buffer): string | undefined {
  if (start.toString("latin1", 257, 262) === "ustar") return undefined;
  return Object.entries(MAGICS).find(([, magic]) => start.toString("latin1", 0, 6).startsWith(magic))?.[0];
}

export function mayBeTar(start: Buffer): boolean {
  return start.toString("latin1", 257, 262) === "ustar" || compressionOf(start) !== undefined;
}

function decompressor(format: string | undefined, label: string, signal: AbortSignal): Duplex {
  if (format === undefined) return new PassThrough();
  if (format === "gzip") return createGunzip({ chunkSize: 256 * 1024 });
  const tool = findTool(format);
  if (!tool)
    throw new UnikilnError(
      "missing_tool",
      `${label} is compressed with ${format}, which is not installed. Install it, or use gzip.`,
    );
  const child = startChild([tool, "-dc"], { stdin: "pipe", stderr: "ignore", env: {}, signal });
  async function* output(): AsyncGenerator<Buffer> {
    yield* child.stdout;
    if ((await child.exited).exitCode !== 0) throw new Error(`${format} cannot decompress it`);
  }
  return Stream.from({ writable: child.stdin, readable: output() });
}

function nanoseconds({ pax, mtime }: Header): bigint {
  const [, seconds, fraction = ""] = /^(\d{1,11})(?:\.(\d+))?$/.exec(pax?.mtime ?? "") ?? [];
  if (seconds) return BigInt(seconds + fraction.padEnd(9, "0").slice(0, 9));
  return BigInt(Math.max(0, mtime?.getTime() || 0)) * 1_000_000n;
}

function entryOf(header: Header, data: Omit<HostContent, "bytes">, label: string): Entry {
  // Only what came from a PAX record has been decoded as UTF-8.
  const bytesOf = (text: string, fromPax: unknown): string =>
    fromPax ? Buffer.from(text).toString("latin1") : text;
  const { pax } = header;
  const name = bytesOf(header.name, pax?.path);
  const target = bytesOf(header.linkname ?? "", pax?.linkpath);
  if (header.type === "link") return { name, hardLinkTo: target };
  const type = header.type === "file" && name.endsWith("/") ? constants.S_IFDIR : TYPES[header.type ?? ""];
  if (!type || pax?.["GNU.sparse.major"] || pax?.["GNU.sparse.size"]) {
    throw badArchive(label, `holds ${shown(name)} as a sparse file, or in another unusual form`);
  }
  const node: Node = {
    mode: type | ((header.mode ?? 0) & 0o7777),
    uid: Number(pax?.uid ?? header.uid) >>> 0,
    gid: Number(pax?.gid ?? header.gid) >>> 0,
    mtimeNs: nanoseconds(header),
  };
  const [major, minor] = [header.devmajor ?? 0, header.devminor ?? 0];
  if (type === constants.S_IFDIR) node.entries = new Map();
  else if (type === constants.S_IFLNK) node.content = Buffer.from(target, "latin1");
  else if (type === constants.S_IFREG) {
    node.content = {
      path: data.path,
      offset: (data.offset ?? 0) + header.byteOffset,
      bytes: header.size ?? 0,
    };
  } else node.device = ((minor & 0xff) | ((major & 0xfff) << 8) | ((minor & ~0xff) << 12)) >>> 0;
  return { name, node };
}

export async function readTar(
  archive: Node,
  visit: Visit,
  budget: Budget,
  workspace: Workspace,
): Promise<void> {
  const format = compressionOf(readPart(archive, 0, 512));
  const data = format ? { path: Buffer.from(workspace.newPath()) } : (archive.content as HostContent);
  const copy = format ? await open(data.path, "wx") : undefined;
  const done = new AbortController();

  async function* counted(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const piece of pieces) {
      budget.spend(piece.length);
      await copy?.appendFile(piece);
      yield piece;
    }
  }
  const parser = extract({ filenameEncoding: "latin1" } as Parameters<typeof extract>[0]);
  parser.on("entry", (header, body, next) => {
    body.on("error", () => {});
    try {
      budget.foresee(header.size ?? 0);
      visit(entryOf(header as Header, data, budget.label));
      body.on("end", next).resume();
    } catch (error) {
      parser.destroy(error as Error);
    }
  });
  try {
    const { signal } = workspace;
    await pipeline(streamOf(archive), decompressor(format, budget.label, done.signal), counted, parser, {
      signal,
    });
  } catch (error) {
    workspace.throwIfCancelled();
    if (error instanceof UnikilnError || (error as NodeJS.ErrnoException).code === "ENOSPC") throw error;
    throw badArchive(budget.label, "is cut short, damaged, or compressed but not a tar archive");
  } finally {
    done.abort();
    await copy?.close();
  }
}
