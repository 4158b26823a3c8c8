import { UnikilnError } from "../core/errors.ts";
import type { BuildRequest, BuiltImage, CatalogEntry, Input } from "./types.ts";

export type * from "./types.ts";

/** Reads a command line's INPUT: a path, or `catalog:NAME`. */
export function parseInput(text: string): Input {
  return text.startsWith("catalog:") ? { catalog: text.slice("catalog:".length) } : { path: text };
}

/** Throws a `UnikilnError` for anything that the user can put right. It never runs the input. */
export async function buildImage(_request: BuildRequest): Promise<BuiltImage> {
  throw new UnikilnError("internal", "The builder is not written yet.");
}

export async function listCatalog(): Promise<CatalogEntry[]> {
  throw new UnikilnError("internal", "The catalog is not written yet.");
}
