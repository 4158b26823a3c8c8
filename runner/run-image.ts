/** Runs an image once, to its end. */

import type { TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { type BootOptions, boot, type RigOptions, withRig } from "./boot.ts";
import { type Forward, Forwarder } from "./forward.ts";
import type { Outputs } from "./guest/console.ts";
import { programEnded, reportsOf } from "./guest/failures.ts";
import type { Report } from "./guest/records.ts";
import { TARGETS } from "./targets/index.ts";

export interface RunImageOptions extends RigOptions, Outputs, Pick<BootOptions, "trace"> {
  /** By default, `unikernel`. */
  target?: TargetName;
  /** Ports on the host's loopback that lead to the guest. */
  forwards?: Forward[];
  /** How long the program may run. By default, for ever. */
  timeoutSeconds?: number;
  /**
   * On abort, the power button is pressed, and the program has 10 s to end, as under `docker stop`. If it does not,
   * or the guest has no button, the call rejects with the code `cancelled`.
   */
  stop?: AbortSignal;
}

const STOP_GRACE_MS = 10_000;

export interface RunOutcome {
  /** As a shell gives it: the exit code, or 128 + N for signal N. */
  status: number;
  /** Why the program was killed or could not start, if it was or could not. */
  reason?: string;
  reports: Report[];
  /** The end of everything that the guest printed. */
  console: string;
}

/** Resolves whatever the program's status. Rejects if the guest crashes or the time runs out. */
export function runImage(options: RunImageOptions): Promise<RunOutcome> {
  const { target = "unikernel", forwards = [], stdout, stderr, onLog, onReport, trace, stop } = options;
  const cut = new AbortController();
  let askToEnd = (): boolean => false;
  let grace: NodeJS.Timeout | undefined;
  const onStop = (): void => {
    grace = setTimeout(() => cut.abort(), askToEnd() ? STOP_GRACE_MS : 0);
  };
  if (stop?.aborted) cut.abort();
  stop?.addEventListener("abort", onStop);
  const signal = AbortSignal.any([cut.signal, ...(options.signal ? [options.signal] : [])]);

  return withRig({ ...options, signal }, async (rig) => {
    if (forwards.length > 0 && !rig.machine.networked) {
      const remedy = "Build it with the network, or forward no port.";
      throw new UnikilnError("invalid_config", `This image was built without a network. ${remedy}`);
    }
    const forwarder = new Forwarder();
    try {
      for (const forward of forwards) await forwarder.listen(forward);
      const bootOptions = { stdout, stderr, onLog, onReport, trace, powerButton: stop !== undefined };
      return await boot(rig, target, bootOptions, async (guest) => {
        const hasButton = TARGETS[target].hasPowerButton?.(rig.image) ?? false;
        askToEnd = () => hasButton && guest.console.start !== undefined && guest.pressPowerButton();
        guest.console.on("change", () => guest.console.start && forwarder.attach(guest));
        const ending = await guest.ended(options.timeoutSeconds);
        const { reports } = guest.console;
        const isAbnormal = ending.signal !== 0 || reportsOf(reports, "start_failed").length > 0;
        return {
          status: ending.signal === 0 ? ending.exitCode : 128 + ending.signal,
          reason: isAbnormal ? programEnded(guest, ending).message : undefined,
          reports,
          console: guest.console.text(),
        };
      });
    } finally {
      forwarder.close();
    }
  }).finally(() => {
    clearTimeout(grace);
    stop?.removeEventListener("abort", onStop);
  });
}
