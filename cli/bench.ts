import { type Command, Option } from "commander";
import { print, printJson } from "../client/terminal.ts";
import { formatResult } from "../core/result-text.ts";
import { addSettingOptions, foreignOf, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { formatMatrix, measureMatrix } from "./matrix.ts";
import { measure, withMeasurer } from "./measure.ts";
import { addMachineOptions, untilInterrupted } from "./run-options.ts";

interface Options extends BuildOptions, SettingOptions {
  json?: boolean;
  matrix?: boolean;
}

async function bench(
  input: string,
  args: string[],
  { env, ...options }: Options,
  signal: AbortSignal,
): Promise<void> {
  // `--env` may hold secrets, so it goes to each boot and not into the image.
  const run = {
    foreign: foreignOf(options),
    headers: options.header,
    loadFrom: options.loadFrom,
    env,
    signal,
    settings: settingsOf(options),
  };
  const request = toBuildRequest(input, args, options);
  if (options.matrix) {
    const rows = await withMeasurer(request, run, (on) => measureMatrix((hypervisor) => on({ hypervisor })));
    if (rows.some(({ error }) => error)) process.exitCode = 1;
    return options.json ? printJson({ matrix: rows }) : print(formatMatrix(rows));
  }
  const result = await measure(request, run);
  if (options.json) printJson(result);
  else print(formatResult(result));
}

export function register(program: Command): void {
  const command = program.command("bench").description("compare a program as a unikernel and on Linux");
  addMachineOptions(
    addSettingOptions(addBuildOptions(command)),
    "how long the program may take to end or to answer (default: 30)",
  )
    .addOption(
      new Option("--matrix", "repeat the run on each hypervisor that this machine offers").conflicts(
        "hypervisor",
      ),
    )
    .option("--json", "print the whole result as JSON")
    .action((input: string, args: string[], options: Options) =>
      untilInterrupted((signal) => bench(input, args, options, signal)),
    );
}
