/** Runs a load generator beside a guest, and tells whether it was what limited the rate. */
import type { Command, Finished } from "../../host/child.ts";
import { cpuTimes, pinned } from "../../host/cpus.ts";
import { childrenMs } from "../../host/usage.ts";
import type { Limit } from "../suites/suite.ts";
import type { Guest } from "./guest.ts";

const SATURATED = 0.9;
/** A generator that needs less than this gets its turn at once, however busy its cores are. */
const NEARLY_IDLE = 0.1;
/** A generator is crowded if others had this much of its cores. */
const CROWDED = 0.25;

/** Shares of the time of a generator's cores. */
export interface Usage {
  /** What the generator itself used. */
  own: number;
  /** What it and everything else on those cores used. */
  all: number;
}

function usedMs(cpus: number[]): number {
  const { busyMs, softirqMs, stolenMs } = cpuTimes(cpus);
  return busyMs + softirqMs + stolenMs;
}

export async function runGenerator(
  guest: Guest,
  command: Command,
  cpus: number[],
  options: Parameters<Guest["run"]>[1],
): Promise<Finished & { usage: Usage }> {
  const [startMs, ownBefore, allBefore] = [performance.now(), childrenMs(), usedMs(cpus)];
  const finished = await guest.run(pinned(command, cpus), options);
  const availableMs = (performance.now() - startMs) * cpus.length;
  const usage = {
    own: (childrenMs() - ownBefore) / availableMs,
    all: (usedMs(cpus) - allBefore) / availableMs,
  };
  return { ...finished, usage };
}

/** A generator with no time to spare cannot ask as fast as the server can answer. */
export function saturation({ own, all }: Usage): Limit | undefined {
  if (Math.max(own, all) < SATURATED || own < NEARLY_IDLE) return undefined;
  return all - own >= CROWDED ? "crowding" : "generator";
}
