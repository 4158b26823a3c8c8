/** Takes samples in pairs, whose number and order are fixed beforehand. */
import { formatValue, targetLabel } from "../../core/summary.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Slot } from "../sampler.ts";
import { schedule } from "../samples.ts";
import type { Measurement, MetricSpec } from "../suites/suite.ts";
import type { Run } from "./run.ts";

export interface Pairs {
  targets: string[];
  pairs: number;
  /** The metric whose value is logged. */
  headline: MetricSpec;
  take(slot: Slot): Promise<Measurement>;
}

/** Throws at the first failure, unless the suite outlives them. It then gives the targets that failed. */
export async function takePairs(
  { suite, reporter, failures }: Run,
  { targets, pairs, headline: { name, label, unit }, take }: Pairs,
): Promise<string[]> {
  const failed: string[] = [];
  for (const slot of schedule(targets, pairs)) {
    if (failed.includes(slot.target)) {
      reporter.skip(1);
      continue;
    }
    try {
      const value = (await take(slot)).values[name];
      const figure = value === undefined ? "not measured" : formatValue(value, unit);
      reporter.step(`Pair ${slot.pair + 1} of ${pairs}, ${targetLabel(slot.target)}, ${label}: ${figure}`);
    } catch (error) {
      if (!suite.outlivesFailures || !isGuestFailure(error)) throw error;
      failed.push(slot.target);
      failures.push(error);
      reporter.step(error.message);
    }
  }
  return failed;
}
