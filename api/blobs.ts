/**
 * Files named by their SHA-256. A name appears only once its bytes are whole and stored. Until then they lie in
 * `incoming`, which several API processes may share: each keeps its own files' times fresh, and removes stale ones.
 */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, readdir, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { ReadAt } from "../core/elf.ts";
import { UnikilnError } from "../core/errors.ts";
import { diskShelf } from "./blobs/disk.ts";
import type { S3Settings } from "./blobs/s3.ts";
import type { Shelf, StoredBlob } from "./blobs/shelf.ts";
import type { Database } from "./database/tables.ts";

export type { S3Settings, StoredBlob };

export interface Storage {
  /** With S3, it holds only what is arriving. */
  blobFolder: string;
  s3?: S3Settings;
}

/** Bytes that have arrived. `place` gives them their name, and is called while the database holds their row locked. */
export interface Arrival extends StoredBlob {
  place(): Promise<void>;
}

export function tooLarge(maxBytes: number): UnikilnError {
  return new UnikilnError(
    "too_large",
    `The file is over this service's limit of ${maxBytes / 2 ** 20} MiB. ` +
      "Make it smaller, or start the service with a higher UNIKILN_MAX_UPLOAD_MIB.",
  );
}

export class Blobs {
  readonly #incoming: string;
  readonly #shelf: Shelf;
  readonly #arriving = new Set<string>();

  private constructor(incoming: string, shelf: Shelf) {
    this.#incoming = incoming;
    this.#shelf = shelf;
  }

  /** Given `db`, whatever goes to S3 first gets a row, by which it is collected if it is then refused. */
  static async open({ blobFolder, s3 }: Storage, db?: Database): Promise<Blobs> {
    const incoming = join(blobFolder, "incoming");
    await mkdir(incoming, { recursive: true, mode: 0o700 });
    if (!s3) return new Blobs(incoming, diskShelf(blobFolder));
    const { s3Shelf } = await import("./blobs/s3.ts");
    const expect = async (blob: StoredBlob): Promise<unknown> =>
      db
        ?.insertInto("blobs")
        .values(blob)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    return new Blobs(incoming, await s3Shelf(s3, expect));
  }

  /** Holds one chunk in memory at a time. Unless `keep` places the bytes, they are not kept. */
  async write<Kept>(
    source: AsyncIterable<Buffer>,
    maxBytes: number,
    keep: (blob: Arrival) => Promise<Kept>,
  ): Promise<Kept> {
    const hash = createHash("sha256");
    let size = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      for await (const chunk of source) {
        size += chunk.length;
        if (size > maxBytes) throw tooLarge(maxBytes);
        hash.update(chunk);
        yield chunk;
      }
    }

    const partial = join(this.#incoming, randomUUID());
    this.#arriving.add(partial);
    try {
      await writeFile(partial, measured(), { mode: 0o600 });
      const blob = { sha256: hash.digest("hex"), size };
      await this.#shelf.prepare(partial, blob);
      return await keep({ ...blob, place: () => this.#shelf.place(partial, blob) });
    } finally {
      this.#arriving.delete(partial);
      await rm(partial, { force: true });
    }
  }

  has(sha256: string): Promise<boolean> {
    return this.#shelf.has(sha256);
  }

  read(sha256: string): Promise<Readable> {
    return this.#shelf.read(sha256);
  }

  readerOf({ sha256, size }: StoredBlob): ReadAt {
    return async (start, length) => {
      const end = Math.min(start + length, size) - 1;
      return end < start ? new Uint8Array() : buffer(await this.#shelf.read(sha256, { start, end }));
    };
  }

  remove(sha256: string): Promise<void> {
    return this.#shelf.remove(sha256);
  }

  /** Drops what a killed process was receiving. Every process must call it several times within `staleMs`. */
  async sweep(staleMs: number): Promise<void> {
    const now = new Date();
    for (const name of await readdir(this.#incoming)) {
      const path = join(this.#incoming, name);
      try {
        if (this.#arriving.has(path)) await utimes(path, now, now);
        else if (now.getTime() - (await stat(path)).mtimeMs > staleMs) await rm(path);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
      }
    }
  }
}
