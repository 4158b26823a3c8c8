// Finished images, by everything that went into them. Each owner has a folder, so none can use another's.

import { createHash, randomBytes } from "node:crypto";
import { constants, existsSync, statSync } from "node:fs";
import { copyFile, mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { streamOf } from "../client/files/content.ts";
import { isFolder, type Node, walk } from "../client/files/tree.ts";
import { KernelVariant } from "../core/image.ts";
import { cacheHome, environment } from "../host/environment.ts";
import { kernelPath, packageVersion } from "../host/paths.ts";
import { emptyStore } from "./engines/buildkit-store.ts";
import { copyAtomically, sha256Of } from "./output.ts";
import type { BuiltImage } from "./types.ts";

const MAX_CACHE_BYTES = 4 * 2 ** 30;

function topFolder(): string {
  return environment.UNIKILN_BUILD_CACHE ?? join(cacheHome(), "builds");
}

/** The command line's builds have the owner "local". */
export function cacheFolder(owner: string = "local"): string {
  return join(topFolder(), encodeURIComponent(owner).replaceAll(".", "%2E"));
}

/** Lists the folders' names. A project's id is the same with or without its escapes. */
export function cachedOwners(): Promise<string[]> {
  return readdir(topFolder()).catch(() => []);
}

/** Deletes an owner's images and steps, once no build is using them. */
export async function forgetOwner(owner?: string): Promise<void> {
  const folder = cacheFolder(owner);
  await rm(join(folder, "images"), { recursive: true, force: true });
  await emptyStore(join(folder, "engine"));
  await rm(folder, { recursive: true, force: true });
}

/** The user's own files are known by when they last changed. An upload is a new copy each time, so it is read. */
export async function cacheKey(facts: unknown, trees: Node[], byContent: boolean): Promise<string> {
  const makers = [fileURLToPath(import.meta.url), ...KernelVariant.options.map(kernelPath)].filter((path) =>
    existsSync(path),
  );
  const hash = createHash("sha256").update(
    JSON.stringify([packageVersion, makers.map((path) => statSync(path).ctimeMs), facts]),
  );
  for (const tree of trees) {
    for (const [names, node] of walk(tree)) {
      const { mode, mtimeNs, content, device } = node;
      const stamp =
        content && "path" in content ? [content.bytes, !byContent && content.changed] : content?.length;
      hash.update(JSON.stringify([names, mode, isFolder(node) || `${mtimeNs}`, device, stamp]));
      if (content instanceof Uint8Array) hash.update(content);
      else if (content && byContent) for await (const piece of streamOf(node)) hash.update(piece);
    }
  }
  return hash.digest("hex");
}

export class ImageCache {
  private readonly folder: string;

  constructor(owner: string | undefined) {
    this.folder = join(cacheFolder(owner), "images");
  }

  /** Writes the image to `output`, if there is a whole one. */
  async fetch(key: string, output: string): Promise<BuiltImage | undefined> {
    const path = join(this.folder, key);
    const [image, sha256] = await Promise.all([
      readFile(`${path}.json`, "utf8").then((text): BuiltImage => JSON.parse(text)),
      sha256Of(path),
      utimes(path, new Date(), new Date()),
    ]).catch(() => []);
    if (!image || sha256 !== image.sha256) return undefined;
    await copyAtomically(path, output);
    return { ...image, path: output, cached: true };
  }

  /** The build has succeeded whether or not this does. */
  async keep(key: string, image: BuiltImage): Promise<void> {
    const partial = join(this.folder, `partial-${randomBytes(8).toString("hex")}`);
    try {
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await copyFile(image.path, partial, constants.COPYFILE_FICLONE);
      await rename(partial, join(this.folder, key));
      await writeFile(join(this.folder, `${key}.json`), JSON.stringify(image));
      await this.evict();
    } catch {
      await rm(partial, { force: true }).catch(() => undefined);
    }
  }

  /** The least lately used go first. */
  private async evict(): Promise<void> {
    const paths = (await readdir(this.folder))
      .filter((name) => !name.endsWith(".json"))
      .map((name) => join(this.folder, name));
    const images = await Promise.all(paths.map(async (path) => ({ path, stats: await stat(path) })));
    let total = 0;
    for (const { path, stats } of images.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
      total += stats.size;
      if (total > MAX_CACHE_BYTES) for (const each of [`${path}.json`, path]) await rm(each, { force: true });
    }
  }
}
