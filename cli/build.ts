import type { Command } from "commander";
import { buildImage } from "../builder/index.ts";
import { partName, sizeText } from "../core/build.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { note, print, printJson } from "./terminal.ts";

const REMOVED_SHOWN = 8;

interface Options extends BuildOptions {
  output: string;
  json?: boolean;
  target?: string;
}

/** Lets an interrupted build remove its partial file before the process ends. */
function abortOnSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
  return controller.signal;
}

async function build(input: string, args: string[], options: Options): Promise<void> {
  const request = toBuildRequest(input, args, { ...options, stage: options.stage ?? options.target });
  const image = await buildImage({ ...request, output: options.output, signal: abortOnSignal(), log: note });
  for (const part of image.removed?.slice(0, REMOVED_SHOWN) ?? [])
    note(`  ${sizeText(part.bytes).padStart(10)} went from ${partName(part)}`);
  if (options.json) printJson(image);
  else print(image.path);
}

export function register(program: Command): void {
  addBuildOptions(
    program
      .command("build")
      .description("turn a program, Dockerfile or container image into a bootable image"),
  )
    .requiredOption("-o, --output <image>", "where to write the image")
    .option("--target <name>", "the same as --stage")
    .option("--json", "describe the image as JSON")
    .action(build);
}
