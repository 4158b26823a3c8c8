import { readFile } from "node:fs/promises";
import { bootLoaderPath } from "./paths.ts";
import { requireBuilt } from "./tools.ts";

/** The start of an exported disk. Throws `missing_tool` with the remedy. */
export async function readBootLoader(): Promise<Uint8Array> {
  return readFile(requireBuilt(bootLoaderPath, "The boot loader"));
}
