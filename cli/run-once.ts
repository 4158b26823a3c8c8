/** One life of a guest of `unikiln run`, in the foreground or detached. It turns flags into the runner's options. */
import type { Writable } from "node:stream";
import { UnikilnError } from "../core/errors.ts";
import { escapeTerminal } from "../core/escape.ts";
import { type Report, type RunImageOptions, runImage } from "../runner/index.ts";
import type { Stopping } from "../runner/run/stopper.ts";
import { environmentOf } from "./run-env.ts";
import type { RunFlags } from "./run-flags.ts";
import { closingReport } from "./run-report.ts";
import type { Launchable } from "./run-source.ts";
import { TERMINAL_ENV } from "./run-terminal.ts";

/** All that is needed to start the guest, now or later. It is plain JSON. */
export interface RunPlan extends Launchable {
  /** As it was typed. */
  argument: string;
  args: string[];
  flags: RunFlags;
  /** Where its relative paths start. */
  cwd: string;
}

export interface RunIo extends Stopping, Pick<RunImageOptions, "stdin" | "terminal" | "onStart" | "onSleep"> {
  stdout: Writable;
  stderr: Writable;
}

const MAX_GAPS = 1024;
/** 128 + SIGKILL. */
const KILLED = 137;

/** Writes a line of ours among the program's. A terminal that the program has is raw, and needs the CR. */
export function say({ stderr, terminal }: RunIo, line: string): void {
  const text = `${escapeTerminal(line)}\n`;
  stderr.write(terminal ? text.replaceAll("\n", "\r\n") : text);
}

/** Gives the program's status. A guest that is stopped before its program starts rejects with the code `cancelled`. */
export async function runOnce(plan: RunPlan, io: RunIo): Promise<number> {
  const { flags } = plan;
  const gaps: Report[] = [];
  const explain = (sentence: string): void => say(io, `unikiln: ${sentence}`);
  let hasStarted = false;
  const outcome = await runImage({
    ...io,
    image: plan.image,
    args: plan.args,
    companions: plan.companions,
    target: flags.target,
    hypervisor: flags.hypervisor,
    memoryMib: flags.memory ?? plan.memoryMib,
    cpus: flags.cpus,
    timeoutSeconds: flags.timeout,
    sleepAfterSeconds: flags.sleepAfter,
    wantsAgent: !flags.asBuilt,
    env: environmentOf(flags),
    defaults: io.terminal && TERMINAL_ENV,
    forwards: flags.publish,
    reach: { egress: flags.egress, hostPorts: flags.hostPort },
    volumes: flags.volume,
    keepsDeclaredPaths: flags.defaultVolumes,
    trace: flags.trace && "calls",
    coreFile: flags.core,
    gdbPort: flags.gdb,
    onNote: explain,
    onLog: (line) => say(io, line),
    onReport: (report) => gaps.length < MAX_GAPS && report.event !== "listen" && gaps.push(report),
    onStart(running) {
      hasStarted = true;
      io.onStart?.(running);
    },
  }).catch((error) => {
    if (!(error instanceof UnikilnError)) throw error;
    if (error.code === "cancelled" && hasStarted) return undefined;
    // The console has been shown as it came, so the error need not carry it.
    throw new UnikilnError(error.code, error.message, { cause: error });
  });
  const status = outcome?.status ?? KILLED;
  if (status === KILLED && io.kill.aborted && !io.signal.aborted)
    explain("The program had not ended, and was killed. --stop-timeout says how long it has.");
  closingReport(outcome, { wasStopped: io.stop.aborted, gaps }).forEach(explain);
  return status;
}
