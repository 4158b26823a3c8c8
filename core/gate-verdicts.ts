/**
 * Gives a run of two builds the gate's findings as its verdicts. Headings, tables, cards and trends all read those, so
 * none of them can call "equivalent" what the gate calls a regression.
 */
import { BASE_TARGET } from "./config.ts";
import { type Check, checksOf, type Gated } from "./gate.ts";
import { COUNT_METRIC, type Comparison, type Metric, type Verdict } from "./result.ts";
import { isSplitMetric } from "./split.ts";
import { verdictOf } from "./statistics.ts";

const BEYOND_DISTURBANCE =
  "Other processes disturbed the samples, but the loss is too large for that to explain.";

/** An improvement is judged as a regression is. */
function verdictOfCheck({ outcome, worseByPercent, thresholdPercent }: Check): Verdict {
  if (outcome === "regression") return "worse";
  if (outcome === "unsettled" || !worseByPercent) return "inconclusive";
  const { estimate, low, high } = worseByPercent;
  if (high < 0 && estimate < -thresholdPercent) return "better";
  return low >= -thresholdPercent ? "equivalent" : "inconclusive";
}

/** For a regression in a metric that has no comparison: a size, or samples that were disturbed. */
function comparisonOf({ worseByPercent, better }: Check): Omit<Comparison, "verdict"> | undefined {
  if (!worseByPercent) return undefined;
  const ratio = (percent: number): number =>
    better === "higher" ? 1 - percent / 100 : 1 / (1 + percent / 100);
  const { estimate, low, high } = worseByPercent;
  return { baseline: BASE_TARGET, speedup: ratio(estimate), low: ratio(high), high: ratio(low) };
}

function judged(metric: Metric, check: Check): Metric {
  const [own] = metric.comparisons;
  const comparison = own ?? (check.outcome === "regression" ? comparisonOf(check) : undefined);
  if (!comparison) return metric;
  return {
    ...metric,
    comparisons: [{ ...comparison, verdict: verdictOfCheck(check), marginPercent: check.thresholdPercent }],
    ...(!own && metric.hindered && { note: BEYOND_DISTURBANCE }),
  };
}

/** The parts of a count are not checked, but take its threshold as their margin. */
function withMargin(metric: Metric, marginPercent: number): Metric {
  const comparisons = metric.comparisons.map((it) => ({
    ...it,
    verdict: verdictOf(it.low, it.high, marginPercent / 100),
  }));
  return { ...metric, comparisons };
}

export function withGateVerdicts(result: Gated): Metric[] {
  if (result.targets[1] !== BASE_TARGET) return result.metrics;
  const checks = new Map(checksOf(result).map((check) => [check.metric, check]));
  const count = checks.get(COUNT_METRIC);
  return result.metrics.map((metric) => {
    const check = checks.get(metric.name);
    if (check) return judged(metric, check);
    return count && isSplitMetric(metric) ? withMargin(metric, count.thresholdPercent) : metric;
  });
}
