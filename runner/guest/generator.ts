/** Runs a load generator beside a guest. */
import type { Command, Finished } from "../../host/child.ts";
import { busyMs, pinned } from "../../host/cpus.ts";
import type { Guest } from "./guest.ts";

const SATURATED = 0.9;

/** `busyCores` is how many of `cpus` were in use meanwhile, by the generator or by what competes with it. */
export async function runGenerator(
  guest: Guest,
  command: Command,
  cpus: number[],
  options: Parameters<Guest["run"]>[1],
): Promise<Finished & { busyCores: number }> {
  const [startMs, busyBefore] = [performance.now(), busyMs(cpus)];
  const finished = await guest.run(pinned(command, cpus), options);
  return { ...finished, busyCores: (busyMs(cpus) - busyBefore) / (performance.now() - startMs) };
}

/** `utilisation` is the share that a generator used of the processors that it can use. */
export function saturationWarnings(utilisation: number): string[] {
  return utilisation >= SATURATED
    ? ["The load generator was saturated, so the true rate may be higher."]
    : [];
}
