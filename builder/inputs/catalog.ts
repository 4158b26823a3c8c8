// A catalog entry is an ordinary folder input that set-up has built.

import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { CONFIG_NAME, readConfig } from "../../client/config/config-file.ts";
import { UnikilnError } from "../../core/errors.ts";
import { catalogDir } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import type { CatalogEntry } from "../types.ts";

async function entryNames(): Promise<string[]> {
  const names = await readdir(requireBuilt(catalogDir, "The catalog"));
  return names.filter((name) => existsSync(join(catalogDir, name, CONFIG_NAME))).sort();
}

export async function listCatalog(): Promise<CatalogEntry[]> {
  return (await entryNames()).map((name) => {
    const { description = "", run } = readConfig(join(catalogDir, name, CONFIG_NAME));
    return { name, description, run };
  });
}

export async function catalogFolder(name: string): Promise<string> {
  const names = await entryNames();
  if (names.includes(name)) return join(catalogDir, name);
  throw new UnikilnError(
    "not_found",
    `The catalog has no entry "${name}". Choose one of: ${names.join(", ")}.`,
  );
}
