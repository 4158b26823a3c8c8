// Tells what an input is from its contents, and hands it to the first kind that matches.

import type { Input } from "../types.ts";
import { examine } from "./candidate.ts";
import { catalogFolder } from "./catalog.ts";
import { dockerfile } from "./dockerfile.ts";
import { elf } from "./elf.ts";
import { folder } from "./folder.ts";
import type { InputKind, Source } from "./kind.ts";
import { refuseUnknown } from "./refusals.ts";
import { script } from "./script.ts";

export type { Program, Source } from "./kind.ts";

const KINDS: InputKind[] = [elf, script, folder, dockerfile];

export async function loadInput(input: Input): Promise<Source> {
  const candidate =
    "catalog" in input ? examine(await catalogFolder(input.catalog)) : examine(input.path, input.name);
  const kind = KINDS.find(({ matches }) => matches(candidate));
  if (!kind) throw refuseUnknown(candidate);
  return kind.load(candidate);
}
