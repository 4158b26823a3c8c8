// Runs a command line. A command throws to fail, or sets `process.exitCode`; only this file prints errors.

import { Command } from "commander";
import { environment } from "../client/environment.ts";
import { note } from "../client/terminal.ts";
import { UnikilnError } from "../core/errors.ts";
import { escapeTerminal } from "../core/escape.ts";
import { refuseRepeatedFlags } from "./single-values.ts";

function report(error: unknown): void {
  if (error instanceof UnikilnError) {
    if (error.console) note(`The guest's console:\n${error.console.trimEnd()}\n`);
    note(`unikiln: ${error.message}`);
  } else {
    note(`unikiln: unexpected error: ${error instanceof Error ? error.message : String(error)}`);
    if (!environment.UNIKILN_DEBUG) note("Set UNIKILN_DEBUG=1 to see where it arose.");
  }
  if (environment.UNIKILN_DEBUG) console.error(error);
}

export async function runProgram(
  version: string,
  args: string[],
  addCommands: (program: Command) => Promise<void> | void,
): Promise<void> {
  // A reader that has gone, as `head` does, is no failure. Output that is lost otherwise is one.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") return;
    note(`unikiln: Cannot write the output: ${error.message}.`);
    process.exitCode ||= 1;
  });

  const program = new Command("unikiln")
    .description("Builds unikernels from Linux programs and benchmarks them against Linux.")
    .version(version)
    .configureOutput({
      outputError: (text, write) => write(escapeTerminal(text.replace(/^error:/, "unikiln:"))),
    });
  try {
    await addCommands(program);
    refuseRepeatedFlags(program);
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    report(error);
    process.exitCode ||= 1;
  }
}
