/**
 * The rule by which a gate checks a run's first target against its second, as docs/ci.md gives it.
 * A metric regresses when its interval excludes no change and its estimate is beyond its threshold.
 * The intervals share one allowance for false alarms (Bonferroni), which therefore holds for the whole gate.
 */
import { BASE_TARGET, type RunSettings } from "./config.ts";
import { COUNT_METRIC, type Metric, type Result } from "./result.ts";
import { compare, type Interval, leastTail, MIN_PAIRS } from "./statistics.ts";

/** The greatest chance that a gate fails a change that changed nothing. */
export const FALSE_ALARM_RATE = 0.025;
export const DEFAULT_THRESHOLD_PERCENT = 5;
/**
 * Samples that other processes disturbed may not be independent, so their interval cannot be taken at its word.
 * They still fail a gate if all of it is worse than this, so that a busy machine does not hide a long sleep.
 */
export const DISTURBED_MARGIN_PERCENT = 25;

/** Percentages by metric. The key `default` is for a checked metric that has none of its own. */
export type Thresholds = Record<string, number>;

export type Gated = Pick<Result, "targets" | "metrics" | "thresholds">;

export interface Check {
  /** The metric's name. */
  metric: string;
  label: string;
  better: Metric["better"];
  thresholdPercent: number;
  /** It is `cleared` when even the bad end of the interval is within the threshold. */
  outcome: "regression" | "cleared" | "unsettled";
  /** Whether the gate passes only if this is cleared. Beside a count, time must only show no regression. */
  required: boolean;
  /** In percent of the baseline's value. It is negative for an improvement, and absent if nothing can be said. */
  worseByPercent?: Interval;
  /** Why the samples say less than they might. */
  note?: string;
}

export function thresholdsOf({ threshold, thresholds }: Partial<RunSettings>): Thresholds {
  return { ...thresholds, default: threshold ?? thresholds?.default ?? DEFAULT_THRESHOLD_PERCENT };
}

const isSize = ({ unit }: Metric): boolean => unit === "B";
const isTimed = (metric: Metric): boolean => metric.name !== COUNT_METRIC && !isSize(metric);

/** The names that a threshold may have in any suite, beside those of the suite's own metrics. */
const COMMON_NAMES = new Map<string, (metric: Metric, index: number) => boolean>([
  [COUNT_METRIC, ({ name }) => name === COUNT_METRIC],
  ["time", (metric, index) => index === 0 && isTimed(metric)],
  ["size", ({ name }) => name === "image_size"],
  ["memory", ({ name }) => name === "memory_in_use" || name === "least_memory"],
]);

function findMetric(metrics: Metric[], name: string): Metric | undefined {
  return metrics.find(COMMON_NAMES.get(name) ?? ((metric) => metric.name === name));
}

/** The thresholds that no metric of the run answers to. One with a common name is right, but not for this run. */
export function unmatchedThresholds({
  metrics,
  thresholds = {},
}: Gated): Record<"unmeasured" | "unknown", string[]> {
  const names = Object.keys(thresholds).filter((name) => name !== "default" && !findMetric(metrics, name));
  return {
    unmeasured: names.filter((name) => COMMON_NAMES.has(name)),
    unknown: names.filter((name) => !COMMON_NAMES.has(name)),
  };
}

/** The count if two builds are compared, the headline, and every metric that has a threshold of its own. */
function checkedMetrics({ targets, metrics, thresholds = {} }: Gated): Map<Metric, number> {
  const count = targets[1] === BASE_TARGET ? findMetric(metrics, COUNT_METRIC) : undefined;
  const checked = new Map<Metric, number>();
  for (const metric of [count, metrics[0]])
    if (metric) checked.set(metric, thresholds.default ?? DEFAULT_THRESHOLD_PERCENT);
  for (const [name, percent] of Object.entries(thresholds)) {
    const metric = findMetric(metrics, name);
    if (metric) checked.set(metric, percent);
  }
  return checked;
}

/**
 * Shares the false alarms equally among the metrics that have intervals. One with too few pairs for its share takes
 * the least that it can do with, if so much is left. The shares depend on no sample's value.
 */
function shareFalseAlarms(metrics: Metric[], target: string): Map<Metric, number> {
  const pairsOf = (metric: Metric): number => metric.samples[target]?.length ?? 0;
  const sampled = metrics.filter((it) => pairsOf(it) >= MIN_PAIRS).sort((a, b) => pairsOf(a) - pairsOf(b));
  const shares = new Map<Metric, number>();
  let left = FALSE_ALARM_RATE;
  for (const [index, metric] of sampled.entries()) {
    const share = Math.max(left / (sampled.length - index), leastTail(pairsOf(metric)));
    if (share > left) continue;
    shares.set(metric, share);
    left -= share;
  }
  return shares;
}

type Finding = Pick<Check, "outcome" | "worseByPercent" | "note">;

function examine(metric: Metric, targets: string[], thresholdPercent: number, tail?: number): Finding {
  const [ours = [], theirs = []] = targets.map((target) => metric.samples[target]);
  const [[size], [baseSize]] = [ours, theirs];
  if (isSize(metric) && ours.length === 1 && size !== undefined && baseSize) {
    const estimate = (100 * (size - baseSize)) / baseSize;
    const outcome = estimate > thresholdPercent ? "regression" : "cleared";
    return { outcome, worseByPercent: { estimate, low: estimate, high: estimate } };
  }

  const comparison = metric.comparisons.find(({ baseline }) => baseline === targets[1]);
  const isCompared = comparison !== undefined;
  const isDisturbed =
    targets[1] === BASE_TARGET &&
    Object.values(metric.hindered ?? {}).includes("contention") &&
    ours.length === theirs.length &&
    [...ours, ...theirs].every((value) => value > 0);
  if (!isCompared && !isDisturbed) return { outcome: "unsettled", note: metric.note };
  if (tail === undefined)
    return { outcome: "unsettled", note: "There are too few pairs to check so many metrics. Raise --pairs." };

  const { speedup, low, high } = compare(ours, theirs, metric.better, tail);
  const worseBy = (ratio: number): number => 100 * (metric.better === "higher" ? 1 - ratio : 1 / ratio - 1);
  const worse = { estimate: worseBy(speedup), low: worseBy(high), high: worseBy(low) };
  const isWorse = worse.low > (isCompared ? 0 : DISTURBED_MARGIN_PERCENT);
  if (isWorse && worse.estimate > thresholdPercent) return { outcome: "regression", worseByPercent: worse };
  if (!isCompared)
    return {
      outcome: "unsettled",
      note: `Other processes disturbed the samples, so only a loss of over ${DISTURBED_MARGIN_PERCENT}% could be found.`,
    };
  // The baseline was held back, so the loss may be greater than it seems.
  if (comparison.bound === "upper") return { outcome: "unsettled", note: metric.note };
  return { outcome: worse.high <= thresholdPercent ? "cleared" : "unsettled", worseByPercent: worse };
}

export function checksOf(result: Gated): Check[] {
  const { targets, metrics } = result;
  const checked = checkedMetrics(result);
  const tails = shareFalseAlarms([...checked.keys()], targets[0] ?? "");
  const hasCount = [...checked.keys()].some(({ name }) => name === COUNT_METRIC);
  return [...checked].map(([metric, thresholdPercent]) => ({
    metric: metric.name,
    label: metric.label,
    better: metric.better,
    thresholdPercent,
    required: !(hasCount && metric === metrics[0] && isTimed(metric)),
    ...examine(metric, targets, thresholdPercent, tails.get(metric)),
  }));
}

/** What the checks come to, together. */
export function outcomeOf(checks: Check[]): Check["outcome"] {
  if (checks.some(({ outcome }) => outcome === "regression")) return "regression";
  return checks.some(({ outcome, required }) => required && outcome === "unsettled")
    ? "unsettled"
    : "cleared";
}

/** The regression that profiles of the two builds would explain: that of the count, or else one of time. */
export function slowdownOf(result: Gated): Check | undefined {
  const sizes = result.metrics.filter(isSize).map(({ name }) => name);
  return checksOf(result).find(({ outcome, metric }) => outcome === "regression" && !sizes.includes(metric));
}

export function needsProfiles(result: Gated): boolean {
  return slowdownOf(result) !== undefined;
}
