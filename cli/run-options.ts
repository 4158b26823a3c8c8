/** What `run` and `bench` share: the machine's flags, and ending cleanly on a signal. */
import { constants } from "node:os";
import { type Command, InvalidArgumentError } from "commander";
import type { z } from "zod";
import type { HypervisorName } from "../core/config.ts";
import { RUN_SETTINGS } from "../core/settings/index.ts";
import { checkFlag, optionsFor } from "./setting-flags.ts";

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
  return (text) => checkFlag(schema, read(text));
}

export function readNumber(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("It must be a number, with no unit.");
  return Number(text);
}

const MAX_GRACE_SECONDS = 86_400;

export function parseGrace(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= MAX_GRACE_SECONDS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number of seconds, from 0 to ${MAX_GRACE_SECONDS}.`);
}

/** Each command has its own use and default for `--timeout`, and so its own help. */
export function addMachineOptions(command: Command, timeoutHelp: string): Command {
  for (const option of optionsFor(RUN_SETTINGS, "machine")) {
    if (option.long === "--timeout") option.description = timeoutHelp;
    command.addOption(option);
  }
  return command;
}

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `work` until it ends, a signal comes, or nobody reads the output. The status is then 128 + N. */
export async function untilInterrupted<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const stop = (name: NodeJS.Signals): void => controller.abort(name);
  for (const name of STOP_SIGNALS) process.once(name, stop);
  for (const output of [process.stdout, process.stderr]) output.on("error", () => stop("SIGPIPE"));
  try {
    return await work(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) throw error;
    // An output that nobody drains would otherwise keep the process alive.
    process.exit(128 + constants.signals[controller.signal.reason as NodeJS.Signals]);
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}
