/** `unikiln snapshot`. */
import { open, stat } from "node:fs/promises";
import type { Command } from "commander";
import { z } from "zod";
import { checkOutput, replaceAtomically } from "../builder/output.ts";
import { note, print } from "../client/terminal.ts";
import { sizeText } from "../core/build.ts";
import { type Environment, RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import { takeSnapshot } from "../runner/snapshot/take.ts";
import type { VolumeMount } from "../runner/volumes/attach.ts";
import { fileOf } from "../runner/volumes/volume.ts";
import {
  addMachineOptions,
  type MachineOptions,
  parseBy,
  readNumber,
  untilInterrupted,
} from "./run-options.ts";
import { flagParser } from "./setting-flags.ts";
import { collectMount } from "./volume.ts";

interface Options extends MachineOptions {
  output: string;
  env?: Environment;
  volume?: VolumeMount[];
  port?: number;
  path?: string;
  readyText?: string;
  warm?: number;
}

const DEFAULT_TIMEOUT_SECONDS = 60;
const Requests = z.int().min(0).max(1_000_000);

async function save(image: string, options: Options, path: string, signal: AbortSignal): Promise<void> {
  const output = await open(path, "wx+", 0o600);
  try {
    await takeSnapshot({
      image,
      output,
      hypervisor: options.hypervisor,
      memoryMib: options.memory,
      env: options.env,
      volumes: options.volume,
      readiness: {
        port: options.port,
        path: options.path,
        text: options.readyText,
        warmingRequests: options.warm,
        timeoutSeconds: options.timeout ?? DEFAULT_TIMEOUT_SECONDS,
      },
      stdout: process.stderr,
      stderr: process.stderr,
      onLog: note,
      onNote: (sentence) => note(`unikiln: ${sentence}`),
      signal,
    });
  } catch (error) {
    // The console has been shown as it came.
    throw error instanceof UnikilnError
      ? new UnikilnError(error.code, error.message, { cause: error })
      : error;
  } finally {
    await output.close();
  }
}

async function snapshot(image: string, options: Options, signal: AbortSignal): Promise<void> {
  const { output, volume = [] } = options;
  await checkOutput(output, [image, ...volume.map(({ source }) => fileOf(`${source}`))], "snapshot");
  await replaceAtomically(output, (partial) => save(image, options, partial, signal));
  note(
    `Saved a snapshot that takes ${sizeText((await stat(output)).blocks * 512)}. Start it with \`unikiln run\`.`,
  );
  note(
    "Keep it private: it holds the program's memory, with its secrets. A random generator that the program has seeded repeats in every run.",
  );
  if (volume.some(({ isReadOnly }) => !isReadOnly))
    note("It can be run only while its volumes are unchanged, and a run changes those that are writable.");
  print(output);
}

export function register(program: Command): void {
  const command = program
    .command("snapshot")
    .description("boot an image, and save the guest once its program is ready, for `run` to restore")
    .argument("<image>", "an image from `unikiln build`")
    .requiredOption("-o, --output <file>", "where to save it; only you can read the file")
    .option(
      "--port <port>",
      "the port to wait for (default: any)",
      parseBy(RunSettings.shape.port, readNumber),
    )
    .option("--path <path>", "a URL path that must give a good reply", parseBy(RunSettings.shape.path))
    .option(
      "--ready-text <text>",
      "what the program prints when it is ready, if it is no server",
      parseBy(z.string().min(1)),
    )
    .option("--warm <requests>", "send this many requests before saving", parseBy(Requests, readNumber))
    .option(
      "--env <name=value>",
      "set a variable or secret, which the snapshot then holds (repeatable)",
      flagParser(BUILD_SETTINGS.env),
    )
    .option("-v, --volume <volume:path[:ro]>", "mount a volume, as `run` does (repeatable)", collectMount);
  addMachineOptions(
    command,
    `how long the program may take to be ready (default: ${DEFAULT_TIMEOUT_SECONDS})`,
  ).action((image: string, options: Options) =>
    untilInterrupted((signal) => snapshot(image, options, signal)),
  );
}
