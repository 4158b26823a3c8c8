/** The one place that turns the argument of `unikiln run` into a file to launch. */
import { createHash } from "node:crypto";
import { mkdirSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { readConfig } from "../client/config/config-file.ts";
import { parseInput, type RunDefaults } from "../client/config/input.ts";
import { note } from "../client/terminal.ts";
import { cacheHome } from "../host/environment.ts";
import { isReference, locateImage } from "./registry.ts";
import { environmentOf } from "./run-env.ts";
import type { RunFlags } from "./run-flags.ts";

export interface Launchable extends Pick<RunDefaults, "companions" | "memoryMib"> {
  /** A lasting path, since a restart reads it again and default volumes are named after it. */
  image: string;
  /** Of an image that has just been built. */
  sha256?: string;
}

interface Source {
  matches(argument: string): boolean;
  resolve(argument: string, flags: RunFlags, signal: AbortSignal): Promise<Launchable>;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

function forRun({ companions, memoryMib }: RunDefaults): Omit<Launchable, "image"> {
  return { companions, memoryMib };
}

async function build(argument: string, flags: RunFlags, signal: AbortSignal): Promise<Launchable> {
  // An image needs none of the builder's libraries.
  const [{ buildImage }, { storedLogins }] = await Promise.all([
    import("../builder/index.ts"),
    import("./build-secrets.ts"),
  ]);
  const origin = isFolder(argument) ? realpathSync(argument) : argument;
  const digest = createHash("sha256").update(`${origin}\0${flags.config ? realpathSync(flags.config) : ""}`);
  const folder = join(cacheHome(), "run", digest.digest("hex").slice(0, 16));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { path, sha256, run } = await buildImage({
    input: parseInput(argument),
    output: join(folder, `${basename(origin)}.img`),
    configPath: flags.config,
    registries: storedLogins(),
    guests: { env: environmentOf(flags) },
    log: note,
    signal,
  });
  return { image: path, sha256, ...forRun(run) };
}

/** The first that matches is used. An argument that none matches is a file. */
const SOURCES: Source[] = [
  { matches: isFolder, resolve: build },
  { matches: (argument) => argument.startsWith("catalog:"), resolve: build },
  {
    matches: isReference,
    resolve: async (argument, _, signal) => ({ image: await locateImage(argument, signal) }),
  },
];

export async function resolveSource(
  argument: string,
  flags: RunFlags,
  signal: AbortSignal,
): Promise<Launchable> {
  const settings = flags.config === undefined ? {} : forRun(readConfig(flags.config).run);
  const source = SOURCES.find(({ matches }) => matches(argument));
  return { ...settings, ...((await source?.resolve(argument, flags, signal)) ?? { image: argument }) };
}
