/** Files named by their SHA-256. A name appears only once its bytes are whole and on disk. */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { UnikilnError } from "../core/errors.ts";

export interface StoredBlob {
  sha256: string;
  size: number;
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

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

export class Blobs {
  readonly #folder: string;

  private constructor(folder: string) {
    this.#folder = folder;
  }

  /** Drops whatever was still arriving when the service last stopped. */
  static async open(folder: string): Promise<Blobs> {
    await rm(join(folder, "incoming"), { recursive: true, force: true });
    await mkdir(join(folder, "incoming"), { recursive: true, mode: 0o700 });
    return new Blobs(folder);
  }

  /** Holds one chunk in memory at a time. Unless `keep` places the bytes, nothing is left. */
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

    const partial = join(this.#folder, "incoming", randomUUID());
    try {
      await writeFile(partial, measured(), { mode: 0o600 });
      await sync(partial);
      const sha256 = hash.digest("hex");
      const path = this.#path(sha256);
      const place = async (): Promise<void> => {
        await mkdir(dirname(path), { recursive: true });
        await rename(partial, path);
        await sync(dirname(path));
      };
      return await keep({ sha256, size, place });
    } finally {
      await rm(partial, { force: true });
    }
  }

  async read(sha256: string): Promise<Readable> {
    return (await open(this.#path(sha256))).createReadStream();
  }

  remove(sha256: string): Promise<void> {
    return rm(this.#path(sha256), { force: true });
  }

  #path(sha256: string): string {
    return join(this.#folder, sha256.slice(0, 2), sha256);
  }
}
