/** Prints a gate's outcome, and saves the flame graphs that explain it. */
import { note } from "../terminal.ts";
import { FORMATS, type Format } from "./formats.ts";
import type { Outcome } from "./judge.ts";
import { saveFlameGraphs } from "./save-graphs.ts";

export interface Presentation {
  format: Format;
  /** Where the flame graph goes. By default, a new temporary folder. */
  flameGraph?: string;
}

export async function conclude(outcome: Outcome, { format, flameGraph }: Presentation): Promise<void> {
  // The job's log always has the verdict in words. Standard output has only what was asked for.
  const isAskedInWords = format === "text" && outcome.gate.status !== "failed";
  if (!isAskedInWords) note(FORMATS.text(outcome));
  if (isAskedInWords || format !== "text") process.stdout.write(`${FORMATS[format](outcome)}\n`);
  if (outcome.result) await saveFlameGraphs(outcome.name, outcome.result, flameGraph);
}
