/** Runs an image's HEALTHCHECK inside its guest, by Docker's rules. */
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { HealthCheck } from "../../core/image.ts";
import { Tail } from "../../host/tail.ts";
import { Job } from "../channel/job.ts";
import type { Inside } from "./session.ts";

export interface Health {
  status: "starting" | "healthy" | "unhealthy";
  /** How many checks in a row have failed. */
  failingStreak: number;
  /** The end of what the last one printed. */
  output: string;
}

export const STARTING: Health = { status: "starting", failingStreak: 0, output: "" };

const MAX_OUTPUT_BYTES = 4096;
/** Node's timers take no longer time. */
const milliseconds = (seconds: number): number => Math.min(seconds * 1000, 2 ** 31 - 1);

export interface Probe {
  hasPassed: boolean;
  output: string;
}

async function probe({ command, timeoutSeconds }: HealthCheck, inside: Inside): Promise<Probe> {
  const tail = new Tail(MAX_OUTPUT_BYTES);
  const said = new Writable({ write: (chunk, _, done) => done(void tail.push(chunk)) });
  const job = new Job(inside.open, inside.complete({ args: command }), { stdout: said, stderr: said });
  job.input.end();
  let timeout: string | undefined;
  const timer = setTimeout(() => {
    timeout = `The check did not end in ${timeoutSeconds} s.`;
    job.close();
  }, milliseconds(timeoutSeconds));
  const { status, error } = await job.ended;
  clearTimeout(timer);
  return { hasPassed: status === 0, output: timeout ?? error ?? tail.bytes().toString() };
}

/** A failure in the start period does not count, unless a check has passed already. */
export function nextHealth(
  health: Health,
  { hasPassed, output }: Probe,
  retries: number,
  isEarly: boolean,
): Health {
  if (hasPassed) return { status: "healthy", failingStreak: 0, output };
  if (isEarly && health.status === "starting") return { ...health, output };
  const failingStreak = health.failingStreak + 1;
  return { status: failingStreak >= retries ? "unhealthy" : health.status, failingStreak, output };
}

/** Tells `onResult` at once, and after each check until `stopped` aborts. A check waits for `awake`. */
export async function watchHealth(
  check: HealthCheck,
  inside: Inside,
  stopped: AbortSignal,
  onResult: (health: Health) => void,
  awake?: () => Promise<unknown>,
): Promise<void> {
  const earlyUntil = performance.now() + check.startPeriodSeconds * 1000;
  const isEarly = (): boolean => performance.now() < earlyUntil;
  for (let health = STARTING; !stopped.aborted; ) {
    onResult(health);
    const seconds =
      health.status === "starting" && isEarly() ? check.startIntervalSeconds : check.intervalSeconds;
    if (!(await sleep(milliseconds(seconds), true, { signal: stopped }).catch(() => false))) return;
    await awake?.();
    const wasEarly = isEarly();
    health = nextHealth(health, await probe(check, inside), check.retries, wasEarly);
  }
}
