// Reads a zip archive. Its files are decompressed one after another into a single temporary file.

import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import yauzl from "yauzl";
import { readPart } from "../../client/files/content.ts";
import { type Node, newFile, newFolder, newLink } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Workspace } from "../workspace.ts";
import { type Budget, MAX_ENTRIES } from "./budget.ts";
import { badArchive, type Visit } from "./entry.ts";

const MADE_ON_UNIX = [3, 19];
const MAX_LINK_BYTES = 4095;

export function isZip(start: Buffer): boolean {
  return ["PK\x03\x04", "PK\x05\x06"].includes(start.toString("latin1", 0, 4));
}

function listEntries(zip: yauzl.ZipFile): Promise<yauzl.Entry[]> {
  const entries: yauzl.Entry[] = [];
  return new Promise((resolve, reject) => {
    zip.on("error", reject).on("end", () => resolve(entries));
    zip.on("entry", (entry) => entries.push(entry) && zip.readEntry()).readEntry();
  });
}

export async function readZip(
  path: string,
  visit: Visit,
  budget: Budget,
  workspace: Workspace,
): Promise<void> {
  const spoolPath = Buffer.from(workspace.newPath());
  const spool = await open(spoolPath, "wx");
  let offset = 0;
  let zip: yauzl.ZipFile | undefined;

  async function nodeOf(file: yauzl.ZipFile, entry: yauzl.Entry, name: string): Promise<Node> {
    const mode = MADE_ON_UNIX.includes(entry.versionMadeBy >> 8) ? entry.externalFileAttributes >>> 16 : 0;
    if (name.endsWith("/")) return newFolder(mode & 0o777 || undefined);
    if (entry.isEncrypted()) throw badArchive(budget.label, "is protected by a password");
    const body = await promisify<yauzl.Entry, NodeJS.ReadableStream>(file.openReadStream.bind(file))(entry);
    if ((mode & constants.S_IFMT) === constants.S_IFLNK && entry.uncompressedSize <= MAX_LINK_BYTES) {
      return newLink((await buffer(body)).toString());
    }
    const node = newFile(
      { path: spoolPath, offset, bytes: entry.uncompressedSize },
      mode & 0o777 || undefined,
    );
    for await (const piece of body) {
      workspace.throwIfCancelled();
      await spool.appendFile(piece);
    }
    offset += entry.uncompressedSize;
    // Windows and browsers record no modes.
    if (mode === 0 && /^(.ELF|(\xef\xbb\xbf)?#!)/.test(readPart(node, 0, 5).toString("latin1")))
      node.mode |= 0o111;
    return node;
  }

  try {
    const options = { lazyEntries: true, autoClose: false, decodeStrings: false };
    zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(path, options);
    if (zip.entryCount > MAX_ENTRIES) budget.count(zip.entryCount, 0);
    const entries = await listEntries(zip);
    // The reader stops at any entry that is larger than it says.
    for (const entry of entries) budget.spend(entry.uncompressedSize);
    for (const entry of entries) {
      const name = (entry.fileName as unknown as Buffer).toString("latin1").replaceAll("\\", "/");
      const mtimeNs =
        BigInt(Math.max(0, entry.getLastModDate({ timezone: "UTC" }).getTime() || 0)) * 1_000_000n;
      visit({ name, node: { ...(await nodeOf(zip, entry, name)), mtimeNs } });
    }
  } catch (error) {
    if (error instanceof UnikilnError || (error as NodeJS.ErrnoException).code === "ENOSPC") throw error;
    throw badArchive(budget.label, `is a zip that cannot be read (${(error as Error).message})`);
  } finally {
    zip?.close();
    await spool.close();
  }
}
