// Helpers for the tests of what `run` says of a crash, and of `--core` and `--gdb`.

import { join } from "node:path";
import { runChecked } from "../../host/child.ts";
import { newPath, sourceDir } from "./compile.ts";

/** programs/crashing.c, with its debugging information. */
export async function compileCrashing(...flags: string[]): Promise<string> {
  const output = newPath("shop");
  const source = join(sourceDir, "programs", "crashing.c");
  await runChecked(["gcc", "-g", "-O0", "-w", "-pthread", ...flags, source, "-o", output]);
  return output;
}

/** What gdb prints for these commands. It reads no settings of this machine's, and asks no server for symbols. */
export function gdb(words: string[], commands: string[]): Promise<string> {
  const quiet = ["-nx", "-batch", "-iex", "set debuginfod enabled off"];
  return runChecked(["gdb", ...quiet, ...words, ...commands.flatMap((command) => ["-ex", command])], {
    timeoutMs: 150_000,
  });
}
