import type { Command } from "commander";
import { buildImage } from "../builder/index.ts";
import { note, print, printJson } from "../client/terminal.ts";
import { partName, sizeText } from "../core/build.ts";
import { addRequestOptions, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { addMachineOptions } from "./run-options.ts";

const REMOVED_SHOWN = 8;

interface Options extends BuildOptions, SettingOptions {
  output: string;
  json?: boolean;
  stage?: string;
  target?: string;
}

/** Lets an interrupted build remove its partial file before the process ends. */
function abortOnSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
  return controller.signal;
}

async function build(input: string, args: string[], options: Options): Promise<void> {
  const staged: Options = { ...options, stage: options.stage ?? options.target };
  const request = toBuildRequest(input, args, staged);
  const slimming = { workload: settingsOf(options), guests: { headers: options.header } };
  const image = await buildImage({
    ...request,
    ...slimming,
    output: options.output,
    signal: abortOnSignal(),
    log: note,
  });
  for (const part of image.removed?.slice(0, REMOVED_SHOWN) ?? [])
    note(`  ${sizeText(part.bytes).padStart(10)} went from ${partName(part)}`);
  if (options.json) printJson(image);
  else print(image.path);
}

export function register(program: Command): void {
  const command = program
    .command("build")
    .description("turn a program, Dockerfile or container image into a bootable image");
  addBuildOptions(command, "image")
    .requiredOption("-o, --output <image>", "where to write the image")
    .option("--target <name>", "the same as --stage")
    .option("--json", "describe the image as JSON")
    .action(build);
  addMachineOptions(
    command.optionsGroup("Slimming's traced run:"),
    "how long the program may take to answer or end (default: 120)",
  );
  addRequestOptions(command);
}
