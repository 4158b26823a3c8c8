// A catalog entry is an ordinary folder input that set-up has built.

import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { CONFIG_NAME, readConfig } from "../../client/config/config-file.ts";
import { UnikilnError } from "../../core/errors.ts";
import { catalogDir, machineCatalogDir } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import type { CatalogEntry } from "../types.ts";

/** Each entry's folder by its name, in the order of the names. */
async function entryFolders(): Promise<Map<string, string>> {
  const entries: [string, string][] = [];
  for (const parent of [requireBuilt(catalogDir, "The catalog"), machineCatalogDir].filter(existsSync)) {
    for (const name of await readdir(parent))
      if (existsSync(join(parent, name, CONFIG_NAME))) entries.push([name, join(parent, name)]);
  }
  return new Map(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

export async function listCatalog(): Promise<CatalogEntry[]> {
  return [...(await entryFolders())].map(([name, folder]) => {
    const { description = "", run } = readConfig(join(folder, CONFIG_NAME));
    return { name, description, run };
  });
}

export async function catalogFolder(name: string): Promise<string> {
  const folders = await entryFolders();
  const folder = folders.get(name);
  if (folder) return folder;
  throw new UnikilnError(
    "not_found",
    `The catalog has no entry "${name}". Choose one of: ${[...folders.keys()].join(", ")}.`,
  );
}
