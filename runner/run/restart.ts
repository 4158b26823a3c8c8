/** Docker's restart policies. */
import { setTimeout as sleep } from "node:timers/promises";

/** With no daemon to outlive, `always` and `unless-stopped` are the same. */
export interface RestartPolicy {
  when: "no" | "on-failure" | "always" | "unless-stopped";
  /** Of restarts after a failure. By default, no limit. */
  most?: number;
}

/** The pause doubles with each restart, and starts again after a life that was long enough. */
const PAUSE_MS = { first: 100, longest: 60_000 };
const GOOD_LIFE_MS = 10_000;

export function isRestartDue(
  { when, most = Infinity }: RestartPolicy,
  status: number,
  restarts: number,
): boolean {
  return when === "on-failure" ? status !== 0 && restarts < most : when !== "no";
}

/** Repeats `live` as the policy says, until `stop` aborts. Gives the last status. */
export async function withRestarts(
  policy: RestartPolicy,
  stop: AbortSignal,
  live: () => Promise<number>,
  onRestart: (status: number, restarts: number) => void,
): Promise<number> {
  for (let [restarts, pauseMs] = [0, 0]; ; ) {
    const startedMs = performance.now();
    const status = await live();
    if (stop.aborted || !isRestartDue(policy, status, restarts)) return status;
    const wasGood = performance.now() - startedMs >= GOOD_LIFE_MS;
    pauseMs = wasGood ? PAUSE_MS.first : Math.min(Math.max(2 * pauseMs, PAUSE_MS.first), PAUSE_MS.longest);
    onRestart(status, ++restarts);
    if (!(await sleep(pauseMs, true, { signal: stop }).catch(() => false))) return status;
  }
}
