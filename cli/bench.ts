import type { Command } from "commander";
import { addSettingOptions, foreignOf, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { measure } from "./measure.ts";
import { formatResult } from "./result-text.ts";
import { addMachineOptions, untilInterrupted } from "./run-options.ts";
import { print, printJson } from "./terminal.ts";

interface Options extends BuildOptions, SettingOptions {
  json?: boolean;
}

async function bench(
  input: string,
  args: string[],
  { env, ...options }: Options,
  signal: AbortSignal,
): Promise<void> {
  const { hypervisor, header: headers } = options;
  const run = { settings: settingsOf(options), foreign: foreignOf(options), hypervisor, headers, signal };
  // `--env` may hold secrets, so it goes to each boot and not into the image.
  const result = await measure(toBuildRequest(input, args, options), { ...run, env });
  if (options.json) printJson(result);
  else print(formatResult(result));
}

export function register(program: Command): void {
  const command = program.command("bench").description("compare a program as a unikernel and on Linux");
  addMachineOptions(
    addSettingOptions(addBuildOptions(command)),
    "how long the program may take to end or to answer (default: 30)",
  )
    .option("--json", "print the whole result as JSON")
    .action((input: string, args: string[], options: Options) =>
      untilInterrupted((signal) => bench(input, args, options, signal)),
    );
}
