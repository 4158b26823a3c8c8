/** `--env` and `--env-file`, for `run` and `exec`. A value that comes by name or in a file is on no command line. */
import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { reading } from "../client/files/file-error.ts";
import { note } from "../client/terminal.ts";
import type { Environment } from "../core/config.ts";
import { invalidConfig } from "../core/errors.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import { decodeSource } from "../core/text.ts";
import { rawEnvironment } from "../host/environment.ts";
import { flagParser } from "./setting-flags.ts";

export interface EnvFlags {
  env?: Environment;
  envFile?: Environment;
}

/** `NAME`, or `NAME=` and a value. One that begins with a quote may span lines, and a comment may follow it. */
const ENTRY =
  /^[ \t]*(?:export[ \t]+)?([^\s=#]+)[ \t]*(?:=(?:[ \t]*(?:"([^"]*)"|'([^']*)')[ \t]*(?:#[^\n]*)?|([^\n]*)))?(?:\n|$)/;
const SKIPPED = /^[ \t]*(?:#[^\n]*)?(?:\n|$)/;

/** As in Docker, a name that this process lacks sets nothing. */
function inherited(name: string): Environment {
  const value = rawEnvironment[name];
  if (value === undefined) note(`unikiln: ${name} is not set here, so it is not passed on.`);
  return value === undefined ? {} : { [name]: value };
}

/** Why a value that is not in quotes cannot be taken. Docker keeps what Compose and a shell would drop, so this does not guess. */
function doubtAbout(value: string): string | undefined {
  if (/^\s*("[^"]*|'[^']*)$/.test(value)) return "opens a quote that is never closed. Correct it";
  if (/^\s*["']/.test(value))
    return "goes on after its closing quote. Put the whole value in the other kind of quotes";
  if (/\s#/.test(value))
    return "has a # that may start a comment. Put the value in quotes, or the comment on a line of its own";
  return undefined;
}

/** Docker's format, and the quotes and `export` of a `.env` file. No message shows a line, since it may be a secret. */
export function parseEnvFile(bytes: Uint8Array, path: string): Environment {
  const [text, env] = [decodeSource(bytes, path), {} as Environment];
  for (let at = 0; at < text.length; ) {
    const rest = text.slice(at);
    const [whole, name, double, single, plain] = SKIPPED.exec(rest) ?? ENTRY.exec(rest) ?? [];
    const doubt = whole === undefined ? "is not NAME=VALUE or NAME. Correct it" : doubtAbout(plain ?? "");
    if (whole === undefined || doubt)
      throw invalidConfig(`Line ${text.slice(0, at).split("\n").length} of ${path} ${doubt}.`);
    const value = double ?? single ?? plain?.trim();
    if (name) Object.assign(env, value === undefined ? inherited(name) : { [name]: value });
    at += whole.length;
  }
  return env;
}

export function addEnvOptions(command: Command): Command {
  const parsePair = flagParser(BUILD_SETTINGS.env);
  return command
    .option(
      "-e, --env <name[=value]>",
      "set a variable or secret; a name alone passes on this shell's (repeatable)",
      (text: string, previous?: Environment) =>
        /^[^=]+$/.test(text)
          ? { ...previous, ...inherited(text) }
          : (parsePair(text, previous) as Environment),
    )
    .option(
      "--env-file <file>",
      "read variables from lines of NAME=VALUE (repeatable)",
      (path: string, previous?: Environment) => ({
        ...previous,
        ...parseEnvFile(
          reading(path, () => readFileSync(path)),
          path,
        ),
      }),
    );
}

/** `--env` wins, wherever it stands. */
export function environmentOf({ env, envFile }: EnvFlags): Environment {
  return { ...envFile, ...env };
}
