/** The flags of a gate, which `bench` and `submit` share. `--threshold` is among the run's settings. */
import { type Command, Option } from "commander";
import type { Presentation } from "../client/gate/conclude.ts";
import { FORMATS } from "../client/gate/formats.ts";
import { EXIT, type Policy } from "../client/gate/judge.ts";

export interface GateOptions extends Presentation, Policy {}

export function addGateOptions(command: Command): Command {
  return command
    .option("--fail-on-regression", "exit 1 if a checked metric is worse by more than its threshold")
    .option("--fail-on-inconclusive", "exit 2 if such a regression is not ruled out")
    .option(
      "--flame-graph <file>",
      "where to save the SVG of a regression or a profile (default: a temporary file)",
    )
    .addOption(
      new Option("--format <name>", "how to print the verdict").choices(Object.keys(FORMATS)).default("text"),
    )
    .addOption(new Option("--json", "the same as --format json").implies({ format: "json" }));
}

/** Makes a mistyped flag, or any error, exit 2 while `isGate` holds, so that 1 always means a regression. */
export function keepExitOneForRegressions(command: Command, isGate: () => boolean = () => true): void {
  command.parent?.hook("preSubcommand", (_, chosen) => {
    if (chosen !== command || !isGate()) return;
    process.exitCode = EXIT.failed;
    command.exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.failed));
  });
}
