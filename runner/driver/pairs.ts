/** Takes samples in pairs, whose number and order are fixed beforehand. */
import { formatValue, targetLabel } from "../../core/summary.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Slot } from "../sampler.ts";
import { schedule } from "../samples.ts";
import type { Measurement, MetricSpec } from "../suites/suite.ts";
import type { Run } from "./run.ts";

export type Take = (slot: Slot) => Promise<Measurement>;

export interface Pairs {
  targets: string[];
  pairs: number;
  /** The metric whose value is logged. */
  headline: MetricSpec;
  /** Each takes one sample at a time, and all work at once. */
  takers: Take[];
}

/** Throws at the first failure, unless the suite outlives them. It then gives the targets that failed. */
export async function takePairs(
  { suite, reporter, failures }: Run,
  { targets, pairs, headline: { name, label, unit }, takers }: Pairs,
): Promise<string[]> {
  const waiting = schedule(targets, pairs);
  const failed = new Set<string>();
  const fatal: unknown[] = [];

  async function takeOne(take: Take, slot: Slot): Promise<void> {
    try {
      const value = (await take(slot)).values[name];
      const figure = value === undefined ? "not measured" : formatValue(value, unit);
      reporter.step(`Pair ${slot.pair + 1} of ${pairs}, ${targetLabel(slot.target)}, ${label}: ${figure}`);
    } catch (error) {
      if (!suite.outlivesFailures || !isGuestFailure(error)) return void fatal.push(error);
      if (!failed.has(slot.target)) failures.push(error);
      failed.add(slot.target);
      reporter.step(error.message);
    }
  }

  // After a failure, the samples that have begun are finished, so that no guest outlives the run.
  await Promise.all(
    takers.map(async (take) => {
      for (let slot = waiting.shift(); slot && fatal.length === 0; slot = waiting.shift()) {
        if (failed.has(slot.target)) reporter.skip(1);
        else await takeOne(take, slot);
      }
    }),
  );
  if (fatal.length > 0) throw fatal[0];
  return [...failed];
}
