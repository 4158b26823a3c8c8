/**
 * Paired comparison of two targets, as docs/method.md gives it: the Hodges-Lehmann estimate of the pairs'
 * log ratios, with the exact Wilcoxon signed-rank interval. No sample is dropped or weighted.
 */
import type { Comparison, Metric, Verdict } from "./result.ts";

export const CONFIDENCE = 0.95;
/** A difference counts when one target is better than the other by more than this. */
export const MARGIN = 0.05;
/** With five pairs, even the widest interval covers only 93.75%. */
export const MIN_PAIRS = 6;

export interface Interval {
  estimate: number;
  low: number;
  high: number;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (at(sorted, Math.floor(middle)) + at(sorted, Math.ceil(middle))) / 2;
}

/** The smallest chance of a miss on one side that an interval from so many pairs can have. */
export function leastTail(pairs: number): number {
  return 2 ** -pairs;
}

/**
 * The median of the Walsh averages, and the interval of the shifts that the signed-rank test accepts.
 * The true shift lies beyond each end with a chance of at most `tail`.
 */
export function hodgesLehmann(values: readonly number[], tail: number = (1 - CONFIDENCE) / 2): Interval {
  if (values.length < MIN_PAIRS) throw new RangeError(`An interval needs ${MIN_PAIRS} values or more.`);
  const averages = values.flatMap((a, i) => values.slice(i).map((b) => (a + b) / 2)).sort((a, b) => a - b);
  const cut = criticalRankSum(values.length, tail);
  return {
    estimate: median(averages),
    low: at(averages, cut),
    high: at(averages, averages.length - 1 - cut),
  };
}

/** The greatest `k` for which P(W ≤ k) is at most `tail`, where W is the signed-rank sum of `count` values. */
function criticalRankSum(count: number, tail: number): number {
  // Each rank joins the sum, or not, with probability one half.
  let chances = [1];
  for (let rank = 1; rank <= count; rank++) {
    const before = chances;
    const length = before.length + rank;
    chances = Array.from({ length }, (_, sum) => ((before[sum] ?? 0) + (before[sum - rank] ?? 0)) / 2);
  }
  let total = 0;
  const firstBeyond = chances.findIndex((chance) => {
    total += chance;
    return total > tail;
  });
  return firstBeyond - 1;
}

/** The margin is the same both ways on the log scale, so swapping the targets mirrors the verdict. */
export function verdictOf(low: number, high: number, margin: number = MARGIN): Verdict {
  const [floor, ceiling] = [1 / (1 + margin), 1 + margin];
  if (low > ceiling) return "better";
  if (high < floor) return "worse";
  return low >= floor && high <= ceiling ? "equivalent" : "inconclusive";
}

/** Equal indices form a pair. A speed-up above 1 means that `target` wins. */
export function compare(
  target: readonly number[],
  baseline: readonly number[],
  better: Metric["better"],
  tail?: number,
): Omit<Comparison, "baseline"> {
  if (target.length !== baseline.length) throw new RangeError("Samples must come in pairs.");
  if (![...target, ...baseline].every((value) => value > 0 && Number.isFinite(value))) {
    throw new RangeError("Samples must be positive and finite.");
  }
  const sign = better === "higher" ? 1 : -1;
  const logRatios = target.map((value, i) => sign * Math.log(value / at(baseline, i)));
  const interval = hodgesLehmann(logRatios, tail);
  const [low, high] = [Math.exp(interval.low), Math.exp(interval.high)];
  return { speedup: Math.exp(interval.estimate), low, high, verdict: verdictOf(low, high) };
}

function at(values: readonly number[], index: number): number {
  const value = values[index];
  if (value === undefined) throw new RangeError("There are too few values.");
  return value;
}
