import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { print, printJson } from "../client/terminal.ts";
import { SlimmingGuests } from "../core/build.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { observe } from "../runner/observe.ts";
import {
  addMachineOptions,
  type MachineOptions,
  parseBy,
  readNumber,
  untilInterrupted,
} from "./run-options.ts";

interface Options extends MachineOptions {
  port?: number;
  path?: string;
  workload?: string;
  json?: boolean;
  guests?: boolean;
}

function readWorkload(path: string | undefined): Partial<RunSettings> {
  try {
    return path === undefined ? {} : RunSettings.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch (cause) {
    throw new UnikilnError(
      "invalid_config",
      `${path} does not hold a run's settings as JSON. See docs/api.md.`,
      { cause },
    );
  }
}

function run(
  image: string,
  { json, guests, hypervisor, workload, port, path, memory, timeout }: Options,
): Promise<void> {
  const flags = Object.entries({ port, path, memoryMib: memory, timeoutSeconds: timeout }).filter(
    ([, value]) => value,
  );
  const settings = RunSettings.parse({ ...readWorkload(workload), ...Object.fromEntries(flags) });
  // The builder sends these on standard input, so that no secret is in a file or an argument.
  const given = guests ? SlimmingGuests.parse(JSON.parse(readFileSync(0, "utf8"))) : {};
  return untilInterrupted(async (signal) => {
    try {
      const seen = await observe({
        ...given,
        image,
        hypervisor: hypervisor ?? settings.hypervisor,
        settings,
        signal,
      });
      if (json) printJson(seen);
      else for (const path of seen.paths) print(path);
    } catch (error) {
      if (json && error instanceof UnikilnError) {
        printJson({ error: { code: error.code, message: error.message, console: error.console } });
      }
      throw error;
    }
  });
}

export function register(program: Command): void {
  const command = program
    .command("observe")
    .description("list the files that an image's program uses")
    .argument("<image>");
  addMachineOptions(command, "how long it may take to answer or end (default: 120)")
    .option("--port <port>", "the port that it serves HTTP on", parseBy(RunSettings.shape.port, readNumber))
    .option("--path <path>", "the URL path to ask for", parseBy(RunSettings.shape.path))
    .option("--workload <file>", "a run's settings as JSON, for any other request")
    .option("--json", "print JSON, also for a failure")
    .addOption(new Option("--guests").hideHelp())
    .action(run);
}
