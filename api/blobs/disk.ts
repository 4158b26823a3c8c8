import { existsSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Shelf } from "./shelf.ts";

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}

/** Files arrive by a rename, so they must come from the same filesystem. */
export function diskShelf(folder: string): Shelf {
  const pathOf = (sha256: string): string => join(folder, sha256.slice(0, 2), sha256);
  return {
    prepare: sync,
    async place(partial, { sha256 }) {
      const path = pathOf(sha256);
      await mkdir(dirname(path), { recursive: true });
      await rename(partial, path);
      await sync(dirname(path));
    },
    has: async (sha256) => existsSync(pathOf(sha256)),
    read: async (sha256, range) => (await open(pathOf(sha256))).createReadStream(range),
    remove: (sha256) => rm(pathOf(sha256), { force: true }),
  };
}
