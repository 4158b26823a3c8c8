// Tells what an input is from its contents, and hands it to the first kind that matches.

import { IMAGE_REFERENCE } from "../../core/reference.ts";
import type { Input } from "../types.ts";
import { Workspace } from "../workspace.ts";
import { archive } from "./archive.ts";
import { examine } from "./candidate.ts";
import { catalogFolder } from "./catalog.ts";
import { dockerfile } from "./dockerfile.ts";
import { folder } from "./folder.ts";
import type { InputKind, Source } from "./kind.ts";
import { program } from "./program.ts";
import { refusal, refuseUnknown } from "./refusals.ts";
import { rules } from "./rules.ts";

export type { Program, Source } from "./kind.ts";

const KINDS: InputKind[] = [rules, program, folder, archive, dockerfile];

export function isArchive({ path, name }: { path: string; name?: string }): boolean {
  const candidate = examine(path, name);
  return KINDS.find(({ matches }) => matches(candidate)) === archive;
}

export async function loadInput(input: Input, workspace: Workspace = new Workspace()): Promise<Source> {
  if ("reference" in input) {
    if (IMAGE_REFERENCE.test(input.reference)) return input;
    throw refusal(
      `"${input.reference}"`,
      "is not an image reference. Write it like nginx:1.27 or example.com/team/app:v2.",
    );
  }
  const candidate =
    "catalog" in input ? examine(await catalogFolder(input.catalog)) : examine(input.path, input.name);
  const kind = KINDS.find(({ matches }) => matches(candidate));
  if (!kind) throw refuseUnknown(candidate);
  return kind.load(candidate, workspace);
}
