import { type Command, InvalidArgumentError, Option } from "commander";
import { note } from "../client/terminal.ts";
import { type Environment, TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { BUILD_SETTINGS } from "../core/settings/index.ts";
import {
  describeCompatibility,
  type Forward,
  type Report,
  runImage,
  type VolumeMount,
} from "../runner/index.ts";
import { addMachineOptions, type MachineOptions, untilInterrupted } from "./run-options.ts";
import { flagParser } from "./setting-flags.ts";
import { collectMount } from "./volume.ts";

interface Options extends MachineOptions {
  target: TargetName;
  env?: Environment;
  publish?: Forward[];
  trace?: true;
  volume?: VolumeMount[];
  defaultVolumes: boolean;
}

function collectForward(text: string, previous: Forward[] = []): Forward[] {
  const [, host = 0, guest = 0] = /^(\d+):(\d+)$/.exec(text)?.map(Number) ?? [];
  if ([host, guest].some((port) => port < 1 || port > 65535)) {
    throw new InvalidArgumentError("Write it as HOST:GUEST, two ports from 1 to 65535.");
  }
  return [...previous, { host, guest }];
}

const MAX_GAPS = 1024;

function explain(sentences: string[]): void {
  for (const sentence of sentences) note(`unikiln: ${sentence}`);
}

async function run(image: string, options: Options, signal: AbortSignal): Promise<void> {
  const gaps: Report[] = [];
  // A signal asks the program to end. Once nobody reads its output, though, there is nothing to wait for.
  const unread = new AbortController();
  signal.addEventListener("abort", () => signal.reason === "SIGPIPE" && unread.abort());
  const { status, reason } = await runImage({
    image,
    target: options.target,
    hypervisor: options.hypervisor,
    memoryMib: options.memory,
    timeoutSeconds: options.timeout,
    env: options.env,
    forwards: options.publish,
    volumes: options.volume,
    keepsDeclaredPaths: options.defaultVolumes,
    onNote: (sentence) => explain([sentence]),
    stdout: process.stdout,
    stderr: process.stderr,
    trace: options.trace && "calls",
    onLog: note,
    onReport: (report) => gaps.length < MAX_GAPS && report.event !== "listen" && gaps.push(report),
    stop: signal,
    signal: unread.signal,
  }).catch((error) => {
    // A server ends this way.
    if (signal.aborted) explain(describeCompatibility(gaps));
    // The console has been shown as it came, so the error need not carry it.
    throw error instanceof UnikilnError
      ? new UnikilnError(error.code, error.message, { cause: error })
      : error;
  });
  explain(reason && !signal.aborted ? [reason] : describeCompatibility(gaps));
  signal.throwIfAborted();
  process.exitCode = status;
}

export function register(program: Command): void {
  const command = program
    .command("run")
    .description("boot an image, show its output and exit with its program's status")
    .argument("<image>", "an image from `unikiln build`")
    .addOption(
      new Option("--target <name>", "what runs the program").choices(TargetName.options).default("unikernel"),
    )
    .option(
      "--env <name=value>",
      "set a variable or secret for this boot alone (repeatable)",
      flagParser(BUILD_SETTINGS.env),
    )
    .option("--trace", "print each system call to standard error, as strace would")
    .option("-p, --publish <host:guest>", "forward a loopback port to the guest (repeatable)", collectForward)
    .option(
      "-v, --volume <volume:path[:ro]>",
      "mount a volume, by its name or its file; a name is created on first use (repeatable)",
      collectMount,
    )
    .option("--no-default-volumes", "keep what is written under a Dockerfile's VOLUME only in memory");
  addMachineOptions(command, "how long the program may run (default: no limit)").action(
    (image: string, options: Options) => untilInterrupted((signal) => run(image, options, signal)),
  );
}
