// The flags that describe an image, shared by every command that builds one.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { BuildRequest } from "../builder/index.ts";
import { CONFIG_NAME, parseExtraFile } from "../client/config/config-file.ts";
import { type ExtraFile, parseInput } from "../client/config/input.ts";
import { note } from "../client/terminal.ts";
import type { Environment } from "../core/config.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import { collectSecret, storedLogins } from "./build-secrets.ts";
import { addGroup, valuesOf } from "./setting-flags.ts";

/** The flags that are no setting, and `--env`, which some commands keep out of the image. */
export interface BuildOptions {
  config?: string;
  file?: ExtraFile[];
  env?: Environment;
  secret?: Record<string, Buffer>;
}

function collectFile(text: string, previous: ExtraFile[] = []): ExtraFile[] {
  const file = parseExtraFile(text);
  if (!file)
    throw new InvalidArgumentError(
      "Write it as HOST:GUEST, where GUEST starts with '/', or as one absolute path.",
    );
  return [...previous, file];
}

const BOOT_ENV_HELP = "set a variable or secret at each boot, and keep it out of the image (repeatable)";

/** Adds the arguments `<input> [args...]` and a build's flags. `envGoesTo` is what the command does with `--env`. */
export function addBuildOptions(command: Command, envGoesTo: "image" | "each boot" = "each boot"): Command {
  command
    .argument("<input>", "a program, script, Dockerfile, folder, archive, image:NAME or catalog:NAME")
    .argument("[args...]", "the program's arguments, after --")
    .option("--config <file>", "a unikiln.yaml; flags override it");
  addGroup(command, BUILD_SETTINGS, "program").option(
    "--file <host:guest>",
    "add a file or folder to the image (repeatable)",
    collectFile,
  );
  const env = command.options.find(({ long }) => long === "--env");
  if (env && envGoesTo === "each boot") env.description = BOOT_ENV_HELP;
  return addGroup(command, BUILD_SETTINGS, "dockerfile")
    .option("--secret <id=name,src=file>", "a secret for RUN --mount=type=secret (repeatable)", collectSecret)
    .optionsGroup("Options:");
}

/** Settings are read only when asked for, so that a stray file cannot put this machine's files in an image. */
function mentionUnreadConfig(input: string): void {
  const beside = join(dirname(input), CONFIG_NAME);
  if (beside !== input && existsSync(beside) && existsSync(input) && statSync(input).isFile()) {
    note(`${beside} is not being used. To use it, add --config ${beside}`);
  }
}

export function toBuildRequest(
  input: string,
  args: string[],
  options: BuildOptions,
): Omit<BuildRequest, "output"> {
  if (options.config === undefined) mentionUnreadConfig(input);
  const settings = valuesOf(BUILD_SETTINGS, options);
  return {
    input: parseInput(input),
    configPath: options.config,
    files: options.file,
    secrets: options.secret,
    registries: storedLogins(),
    settings: { ...(args.length > 0 && { args }), ...settings, ...(settings.keep && { slim: true }) },
  };
}
