// The flags that describe an image, shared by every command that builds one.

import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { BuildRequest } from "../builder/index.ts";
import { CONFIG_NAME, parseExtraFile } from "../client/config/config-file.ts";
import { type ExtraFile, parseInput } from "../client/config/input.ts";
import type { Environment } from "../core/config.ts";
import { collectSecret, storedLogins } from "./build-secrets.ts";
import { note } from "../client/terminal.ts";

export interface BuildOptions {
  config?: string;
  file?: ExtraFile[];
  env?: Environment;
  cpus?: number;
  workdir?: string;
  user?: string;
  programPath?: string;
  network?: boolean;
  dockerfile?: string;
  stage?: string;
  buildArg?: Environment;
  secret?: Record<string, Buffer>;
  entrypoint?: string;
  slim?: boolean;
  keep?: string[];
  cache: boolean;
}

/** A commander parser for a repeated `--env NAME=VALUE`. */
export function collectEnv(text: string, previous: Environment = {}): Environment {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...previous, [text.slice(0, equals)]: text.slice(equals + 1) };
}

export function parseWholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

function collectFile(text: string, previous: ExtraFile[] = []): ExtraFile[] {
  const file = parseExtraFile(text);
  if (!file)
    throw new InvalidArgumentError(
      "Write it as HOST:GUEST, where GUEST starts with '/', or as one absolute path.",
    );
  return [...previous, file];
}

/** Adds the arguments `<input> [args...]` and the flags of `BuildOptions`. */
export function addBuildOptions(command: Command): Command {
  return command
    .argument("<input>", "a program, script, Dockerfile, folder, archive, image:NAME or catalog:NAME")
    .argument("[args...]", "the program's arguments, after --")
    .option("--config <file>", "a unikiln.yaml; flags override it")
    .option("--file <host:guest>", "add a file or folder to the image (repeatable)", collectFile)
    .option("--env <name=value>", "set an environment variable (repeatable)", collectEnv)
    .option("--workdir <folder>", "the program's working folder")
    .option("--user <user[:group]>", "who the program runs as")
    .option("--program-path <path>", "where the program goes in the image")
    .option("--cpus <n>", "the number of vCPUs", parseWholeNumber)
    .option("--network", "use a kernel with a network stack, whatever the program's code says")
    .option("--no-network", "use the smaller kernel that has no network stack")
    .option("--dockerfile <path>", "the Dockerfile's path in its context")
    .option("--stage <name>", "the Dockerfile's stage to build")
    .option("--build-arg <name=value>", "set a Dockerfile's ARG (repeatable)", collectEnv)
    .option("--secret <id=name,src=file>", "a secret for RUN --mount=type=secret (repeatable)", collectSecret)
    .option("--entrypoint <program>", "replace ENTRYPOINT, and drop CMD")
    .option("--slim", "leave out the system files and packages that the program has no use for")
    .option("--keep <path>", "slim, but keep this too (repeatable)", (path, previous: string[] = []) => [
      ...previous,
      path,
    ])
    .option("--no-cache", "pull base images and run every step again");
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
  return {
    input: parseInput(input),
    configPath: options.config,
    files: options.file,
    secrets: options.secret,
    registries: storedLogins(),
    settings: {
      args: args.length > 0 ? args : undefined,
      env: options.env,
      workdir: options.workdir,
      cpus: options.cpus,
      user: options.user,
      programPath: options.programPath,
      network: options.network,
      dockerfile: options.dockerfile,
      target: options.stage,
      buildArgs: options.buildArg,
      entrypoint: options.entrypoint === undefined ? undefined : [options.entrypoint],
      slim: options.slim ?? (options.keep && true),
      keep: options.keep,
      cache: options.cache ? undefined : false,
    },
  };
}
