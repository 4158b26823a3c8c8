// The output path holds its old contents or a whole image, never a part of one.

import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { constants, copyFile, open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileError } from "../client/files/file-error.ts";
import { fileIdentity } from "../client/files/scan.ts";
import { UnikilnError } from "../core/errors.ts";

const BATCH_BYTES = 1024 * 1024;

/** Refuses an output that is not an ordinary file, or that is one of the build's own `sources`. */
export async function checkOutput(path: string, sources: string[], what = "image"): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (path === "" || path.endsWith("/") || (existing && !existing.isFile())) {
    throw new UnikilnError(
      "invalid_request",
      `The output "${path}" is not an ordinary file. Name one, such as app.img.`,
    );
  }
  if (existing && sources.map(fileIdentity).includes(fileIdentity(path))) {
    throw new UnikilnError(
      "invalid_request",
      `The ${what} would overwrite ${path}, which it is built from. Choose another output.`,
    );
  }
}

export function* inBatches(pieces: Iterable<Uint8Array>): Generator<Buffer> {
  let batch: Uint8Array[] = [];
  let bytes = 0;
  for (const piece of pieces) {
    batch.push(piece);
    bytes += piece.length;
    if (bytes < BATCH_BYTES) continue;
    yield Buffer.concat(batch);
    batch = [];
    bytes = 0;
  }
  yield Buffer.concat(batch);
}

/** `write` makes a file of the name that it is given, which takes the place of `path` only if it succeeds. */
export async function replaceAtomically(
  path: string,
  write: (partial: string) => Promise<void>,
): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const partial = join(dirname(target), `.unikiln-${randomBytes(8).toString("hex")}.partial`);
  try {
    await write(partial);
    await rename(partial, target);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => undefined);
    throw fileError(error, "write", path);
  }
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of createReadStream(path, { highWaterMark: BATCH_BYTES })) hash.update(piece);
  return hash.digest("hex");
}

export function copyAtomically(source: string, path: string): Promise<void> {
  return replaceAtomically(path, (partial) => copyFile(source, partial, constants.COPYFILE_FICLONE));
}

/** Returns the SHA-256 of what was written. */
export async function writeAtomically(
  path: string,
  batches: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  signal?: AbortSignal,
): Promise<string> {
  const hash = createHash("sha256");
  await replaceAtomically(path, async (partial) => {
    const file = await open(partial, "wx");
    try {
      for await (const batch of batches) {
        if (signal?.aborted) throw new UnikilnError("cancelled", "The build was cancelled.");
        hash.update(batch);
        await file.appendFile(batch);
      }
    } finally {
      await file.close();
    }
  });
  return hash.digest("hex");
}
