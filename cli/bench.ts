import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { buildImage } from "../builder/index.ts";
import { RunSettings, SuiteName, type TargetName } from "../core/config.ts";
import { benchmark } from "../runner/index.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { formatResult } from "./result-text.ts";
import {
  addMachineOptions,
  type MachineOptions,
  parseBy,
  readNumber,
  untilInterrupted,
} from "./run-options.ts";
import { note, print, printJson } from "./terminal.ts";

interface Options extends BuildOptions, MachineOptions {
  suite?: SuiteName;
  targets?: TargetName[];
  pairs?: number;
  port?: number;
  path?: string;
  json?: boolean;
}

async function bench(
  input: string,
  args: string[],
  { env, ...options }: Options,
  signal: AbortSignal,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "unikiln-bench-"));
  try {
    // `--env` may hold secrets, so it goes to each boot and not into the image.
    const request = toBuildRequest(input, args, options);
    const image = await buildImage({ ...request, output: join(folder, "image"), log: note, signal });
    const settings = RunSettings.parse({
      suite: options.suite,
      targets: options.targets,
      pairs: options.pairs,
      port: options.port ?? image.run.port,
      path: options.path ?? image.run.path,
      memoryMib: options.memory,
      timeoutSeconds: options.timeout,
    });
    const result = await benchmark({
      image: image.path,
      settings,
      env,
      hypervisor: options.hypervisor,
      onLog: note,
      signal,
    });
    if (options.json) printJson(result);
    else print(formatResult(result));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export function register(program: Command): void {
  const { targets, pairs, port, path } = RunSettings.shape;
  const command = addBuildOptions(
    program.command("bench").description("compare a program as a unikernel and on Linux"),
  )
    .addOption(
      new Option("--suite <name>", "what to measure (default: found by a trial boot)").choices(
        SuiteName.options,
      ),
    )
    .option(
      "--targets <a,b>",
      "the first is compared with the rest (default: unikernel,linux)",
      parseBy(targets, (text) => text.split(",").map((name) => name.trim())),
    )
    .option(
      "--pairs <n>",
      "boots of each target, even and at least 6 (default: 8)",
      parseBy(pairs, readNumber),
    )
    .option(
      "--port <port>",
      "where the program serves HTTP (default: found by a trial boot)",
      parseBy(port, readNumber),
    )
    .option("--path <path>", "what to request (default: /)", parseBy(path));
  addMachineOptions(command, "how long the program may take to end or to answer (default: 30)")
    .option("--json", "print the whole result as JSON")
    .action((input: string, args: string[], options: Options) =>
      untilInterrupted((signal) => bench(input, args, options, signal)),
    );
}
