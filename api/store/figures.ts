/** What history and the leaderboards take from a result. */
import type { ResultSummary } from "../../core/api.ts";
import { hardwareClass } from "../../core/history.ts";
import { hodgesLehmann, type Interval, MIN_PAIRS, median } from "../../core/statistics.ts";
import { storedText } from "../database/text.ts";

/** The columns that keep figures apart. */
export function classOf(result: ResultSummary) {
  return {
    suite: result.suite,
    suite_version: result.suiteVersion ?? 1,
    hardware: storedText(hardwareClass(result.environment)),
    accelerator: result.environment.accelerator,
  };
}

/** Too few samples have no interval. */
export function estimate(samples: number[]): Interval {
  if (samples.length >= MIN_PAIRS) return hodgesLehmann(samples);
  const middle = median(samples);
  return { estimate: middle, low: middle, high: middle };
}
