/** Turns the signals that `unikiln run` gets into the steps of a stop. */
import { constants } from "node:os";
import { UnikilnError } from "../core/errors.ts";
import { Stopper } from "../runner/run/stopper.ts";
import { STOP_SIGNALS } from "./run-options.ts";

/** A wrapper such as `npx` or `timeout` passes on a signal that this process has just had from its group. */
const ECHO_MS = 150;

/** `work` gives the exit status. If it is stopped before it has one, that is 128 + N for signal N. */
export async function untilStopped(
  graceSeconds: number,
  work: (stopper: Stopper) => Promise<number>,
): Promise<void> {
  const stopper = new Stopper();
  let [cause, lastMs] = ["SIGTERM" as NodeJS.Signals, -Infinity];
  const onSignal = (name: NodeJS.Signals): void => {
    // A terminal that closes may hang up more than once, and nobody is impatient then.
    if (performance.now() - lastMs < ECHO_MS || (name === "SIGHUP" && stopper.signals.stop.aborted)) return;
    [cause, lastMs] = [name, performance.now()];
    stopper.escalate(graceSeconds);
  };
  // Once nobody reads the output, there is nothing to wait for. Killing the program still leaves its volumes clean.
  const onUnread = (): void => {
    if (stopper.signals.stop.aborted) return;
    cause = "SIGPIPE";
    stopper.kill();
  };
  for (const name of STOP_SIGNALS) process.on(name, onSignal);
  for (const output of [process.stdout, process.stderr]) output.on("error", onUnread);
  try {
    const status = await work(stopper);
    process.exitCode = cause === "SIGPIPE" ? 128 + constants.signals.SIGPIPE : status;
  } catch (error) {
    const isCancelled = !(error instanceof UnikilnError) || error.code === "cancelled";
    if (!stopper.signals.stop.aborted || !isCancelled) throw error;
    process.exitCode = 128 + constants.signals[cause];
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, onSignal);
  }
  // An output that nobody drains would otherwise keep the process alive.
  if (stopper.signals.kill.aborted) setTimeout(() => process.exit(), 1000).unref();
}
