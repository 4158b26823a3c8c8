/** Prints a gate's outcome, and saves the differential flame graph that explains it. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { diffProfiles } from "../../core/profile-diff.ts";
import { fileError } from "../files/file-error.ts";
import { note } from "../terminal.ts";
import { drawFlameGraph } from "./flame-graph.ts";
import { FORMATS, type Format } from "./formats.ts";
import type { Outcome } from "./judge.ts";

export interface Presentation {
  format: Format;
  /** Where the flame graph goes. By default, a new temporary folder. */
  flameGraph?: string;
}

/** A file that cannot be written does not change the verdict. */
async function saveFlameGraph({ name, result }: Outcome, chosenPath: string | undefined): Promise<void> {
  const diff = result && diffProfiles(result);
  if (!diff) return;
  let path = chosenPath;
  try {
    path ??= join(await mkdtemp(join(tmpdir(), "unikiln-gate-")), "flame-graph.svg");
    await writeFile(path, drawFlameGraph(diff.root, `${name}, against its base`));
    note(`The differential flame graph is in ${path}`);
  } catch (error) {
    note(
      `Warning: The flame graph was not saved. ${(fileError(error, "write", path ?? tmpdir()) as Error).message}`,
    );
  }
}

export async function conclude(outcome: Outcome, { format, flameGraph }: Presentation): Promise<void> {
  // The job's log always has the verdict in words. Standard output has only what was asked for.
  const isAskedInWords = format === "text" && outcome.gate.status !== "failed";
  if (!isAskedInWords) note(FORMATS.text(outcome));
  if (isAskedInWords || format !== "text") process.stdout.write(`${FORMATS[format](outcome)}\n`);
  await saveFlameGraph(outcome, flameGraph);
}
