/**
 * Tells whether other processes kept a guest from its cores. A guest loses time only when it is ready to run
 * and something else has the core, so a program that sleeps is not disturbed by a busy machine.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { cpuTimes } from "../host/cpus.ts";
import { exists, processorMs, runQueueMs } from "../host/usage.ts";
import type { Guest } from "./guest/guest.ts";

/** A guest that lost more than this share of its time was disturbed. */
const DISTURBED_SHARE = 0.1;
/** The host counts busy time in ticks of 10 ms, so a smaller loss cannot be told from none. */
const LEAST_LOST_MS = 15;
/** A hypervisor may be gone by the end of its sample, so its counters are read this often. */
const READ_EVERY_MS = 25;

interface Reading {
  atMs: number;
  /** What the cores gave to anything but the guest. */
  othersMs: number;
  /** What the machine's own hypervisor took from them. */
  stolenMs: number;
  /** How long the guest's threads waited for a core, where the kernel counts that. */
  waitedMs: number | undefined;
}

/** Gives a function that reads the counters, or gives nothing once the process has gone. */
function readerOf(pid: number, cpus: number[]): () => Reading | undefined {
  // A thread that ends takes its count with it, so the last one seen is kept.
  const waits = new Map<string, number>();
  return () => {
    const { busyMs, stolenMs } = cpuTimes(cpus);
    const othersMs = busyMs - processorMs(pid);
    for (const [thread, ms] of runQueueMs(pid)) waits.set(thread, ms);
    const waitedMs = waits.size > 0 ? [...waits.values()].reduce((sum, ms) => sum + ms) : undefined;
    return exists(pid) ? { atMs: performance.now(), othersMs, stolenMs, waitedMs } : undefined;
  };
}

function lostTooMuch(from: Reading, to: Reading): boolean {
  // The guest's threads also wait for each other, which is no disturbance.
  const waitedMs = to.waitedMs === undefined ? Number.POSITIVE_INFINITY : to.waitedMs - (from.waitedMs ?? 0);
  const lostMs = Math.min(waitedMs, to.othersMs - from.othersMs) + to.stolenMs - from.stolenMs;
  return lostMs > Math.max(LEAST_LOST_MS, DISTURBED_SHARE * (to.atMs - from.atMs));
}

/** Does `work`, and says if the guest was disturbed meanwhile. */
export async function whileWatching<T>(
  guest: Pick<Guest, "offers" | "pid">,
  cpus: number[],
  work: () => Promise<T>,
): Promise<{ outcome: T; wasDisturbed: boolean }> {
  const read = readerOf(guest.pid, cpus);
  const first = guest.offers("contention") ? read() : undefined;
  if (!first) return { outcome: await work(), wasDisturbed: false };
  let last = first;
  const timer = setInterval(() => {
    last = read() ?? last;
  }, READ_EVERY_MS);
  const outcome = await work().finally(() => clearInterval(timer));
  return { outcome, wasDisturbed: lostTooMuch(first, read() ?? last) };
}

/** The parts of a sample during which its guest was disturbed. */
export interface Disturbed {
  boot: boolean;
  work: boolean;
}

/** Watches a guest that has just been launched until `working` ends. Its boot and its work are judged apart. */
export async function watchSample<T>(
  guest: Guest,
  cpus: number[],
  working: Promise<T>,
): Promise<{ outcome: T; disturbed: Disturbed }> {
  // A failure is left for `working` to report.
  const boot = await whileWatching(guest, cpus, () =>
    Promise.race([guest.started(), working]).catch(() => {}),
  );
  const startMs = performance.now();
  const { outcome, wasDisturbed } = await whileWatching(guest, cpus, () => working);
  // Work that is too brief to judge is taken to have fared as its boot did.
  const isBrief = (performance.now() - startMs) * DISTURBED_SHARE < LEAST_LOST_MS;
  return {
    outcome,
    disturbed: { boot: boot.wasDisturbed, work: wasDisturbed || (isBrief && boot.wasDisturbed) },
  };
}

const QUIET = { spellMs: 250, patienceMs: 10_000, busyShare: 0.2 };

/** Waits a little for those cores to be idle, and says if they are. */
export async function awaitQuiet(cpus: number[]): Promise<boolean> {
  for (let waitedMs = 0; waitedMs < QUIET.patienceMs; waitedMs += QUIET.spellMs) {
    const before = cpuTimes(cpus).busyMs;
    await sleep(QUIET.spellMs);
    if (cpuTimes(cpus).busyMs - before <= QUIET.busyShare * QUIET.spellMs * cpus.length) return true;
  }
  return false;
}
