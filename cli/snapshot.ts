/** `unikiln snapshot`. */
import { open, stat } from "node:fs/promises";
import type { Command } from "commander";
import { z } from "zod";
import { checkOutput, replaceAtomically } from "../builder/output.ts";
import { note, print } from "../client/terminal.ts";
import { sizeText } from "../core/build.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import { takeSnapshot } from "../runner/snapshot/take.ts";
import type { VolumeMount } from "../runner/volumes/attach.ts";
import { fileOf } from "../runner/volumes/volume.ts";
import { addEnvOptions, type EnvFlags, environmentOf } from "./run-env.ts";
import { collectHostPort, type RunFlags } from "./run-flags.ts";
import {
  addMachineOptions,
  type MachineOptions,
  parseBy,
  readNumber,
  untilInterrupted,
} from "./run-options.ts";
import { flagParser } from "./setting-flags.ts";
import { collectMount } from "./volume.ts";

interface Options extends MachineOptions, EnvFlags, Pick<RunFlags, "cpus" | "egress" | "hostPort"> {
  output: string;
  volume?: VolumeMount[];
  port?: number;
  path?: string;
  readyText?: string;
  warm?: number;
  args: string[];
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
      cpus: options.cpus,
      args: options.args,
      env: environmentOf(options),
      reach: { egress: options.egress, hostPorts: options.hostPort },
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
    .argument("[args...]", "the program's arguments, after --")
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
    .option("--egress", "let it connect to other machines until it is saved")
    .option(
      "--host-port <port[/udp]>",
      "let it reach this port of the host's loopback (repeatable)",
      collectHostPort,
    )
    .option("--cpus <n>", "the number of vCPUs (default: the image's)", flagParser(BUILD_SETTINGS.cpus))
    .option("-v, --volume <volume:path[:ro]>", "mount a volume, as `run` does (repeatable)", collectMount);
  addMachineOptions(
    addEnvOptions(command),
    `how long the program may take to be ready (default: ${DEFAULT_TIMEOUT_SECONDS})`,
  ).action((image: string, args: string[], options: Options) =>
    untilInterrupted((signal) => snapshot(image, { ...options, args }, signal)),
  );
}
