import type { Command } from "commander";
import { buildImage } from "../builder/index.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { note, print, printJson } from "./terminal.ts";

interface Options extends BuildOptions {
  output: string;
  json?: boolean;
}

export function register(program: Command): void {
  addBuildOptions(program.command("build").description("turn a program into a bootable image"))
    .requiredOption("-o, --output <image>", "where to write the image")
    .option("--json", "describe the image as JSON")
    .action(async (input: string, args: string[], options: Options) => {
      const image = await buildImage({
        ...toBuildRequest(input, args, options),
        output: options.output,
        log: note,
      });
      if (options.json) printJson(image);
      else print(image.path);
    });
}
