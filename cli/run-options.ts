/** What `run` and `bench` share: the machine's flags, and ending cleanly on a signal. */
import { constants } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { z } from "zod";
import { DEFAULT_HYPERVISOR, HypervisorName, parseMib, RunSettings } from "../core/config.ts";

export interface MachineOptions {
  hypervisor?: HypervisorName;
  memory?: number;
  timeout?: number;
}

/** A commander parser that holds a flag to the same rules as the API's field. */
export function parseBy<T>(
  schema: z.ZodType<T>,
  read: (text: string) => unknown = String,
): (text: string) => T {
  return (text) => {
    const parsed = schema.safeParse(read(text));
    if (parsed.success) return parsed.data;
    const message = parsed.error.issues[0]?.message ?? "";
    throw new InvalidArgumentError(`${message.replace(/^must/, "It must")}.`);
  };
}

export function readNumber(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("It must be a number, with no unit.");
  return Number(text);
}

function readMib(text: string): number {
  const mib = parseMib(text);
  if (mib === undefined) throw new InvalidArgumentError("It must be a size, such as 512, 512M or 1GiB.");
  return mib;
}

export function addMachineOptions(command: Command, timeoutHelp: string): Command {
  const hypervisor = new Option(
    "--hypervisor <name>",
    `the virtual machine (default: ${DEFAULT_HYPERVISOR})`,
  ).choices(HypervisorName.options);
  const { memoryMib, timeoutSeconds } = RunSettings.shape;
  return command
    .addOption(hypervisor)
    .option(
      "--memory <mib>",
      "guest memory (default: 512, and more for a large image)",
      parseBy(memoryMib, readMib),
    )
    .option("--timeout <seconds>", timeoutHelp, parseBy(timeoutSeconds, readNumber));
}

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `work` until it ends, a signal comes, or nobody reads the output. The status is then 128 + N. */
export async function untilInterrupted(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const stop = (name: NodeJS.Signals): void => controller.abort(name);
  for (const name of STOP_SIGNALS) process.once(name, stop);
  for (const output of [process.stdout, process.stderr]) output.on("error", () => stop("SIGPIPE"));
  try {
    await work(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
    // An output that nobody drains would otherwise keep the process alive.
    process.exit(128 + constants.signals[controller.signal.reason as NodeJS.Signals]);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}
