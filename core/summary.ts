/** Results as words. The command line and the pages both use these, so that they never disagree. */
import {
  type Accelerator,
  COUNT_METRIC,
  COUNT_UNIT,
  type Comparison,
  type CountedLoad,
  type Curve,
  type Difference,
  type Metric,
  type Result,
  type Timing,
} from "./result.ts";
import { MARGIN, median } from "./statistics.ts";
import { BASE_TARGET, targetFacts } from "./targets.ts";

/** A target's name as a heading. */
export function targetLabel(target: string): string {
  return targetFacts(target)?.label ?? capitalise(target);
}

interface NamedBuild {
  name: string;
  revision?: { commit?: string };
}

/** The builds of a run, which a `Run` fits as it is. A paired verdict is about `build`, against the older `base`. */
export interface Builds {
  build: NamedBuild;
  base?: NamedBuild | null;
}

export function shortCommit(commit: string): string {
  return commit.slice(0, 8);
}

/** "server at 1a2b3c4d", or the name alone. */
export function describeBuild({ name, revision }: NamedBuild): string {
  return revision?.commit ? `${name} at ${shortCommit(revision.commit)}` : name;
}

/** Gives a target's name. */
export type Namer = (target: string) => string;

/** Names a run's targets as headings. Two builds are "This build (1a2b3c4d)" and "Base (9f8e7d6c)". */
export function labelsOf(targets: string[], builds?: Builds): Namer {
  return (target) => {
    if (!targets.includes(BASE_TARGET) || (target !== BASE_TARGET && target !== targets[0]))
      return targetLabel(target);
    const [role, build] = target === BASE_TARGET ? ["Base", builds?.base] : ["This build", builds?.build];
    const commit = build?.revision?.commit;
    return commit ? `${role} (${shortCommit(commit)})` : role;
  };
}

/** Names a run's targets inside a sentence. Two builds get their names and commits. */
function phrasesOf(targets: string[], builds?: Builds): Namer {
  return (target) => {
    if (!targets.includes(BASE_TARGET) || (target !== BASE_TARGET && target !== targets[0]))
      return targetFacts(target)?.phrase ?? targetLabel(target);
    const [role, build] =
      target === BASE_TARGET ? ["the base build", builds?.base] : ["this build", builds?.build];
    return build ? `${role} (${describeBuild(build)})` : role;
  };
}

export function curveLabel({
  target,
  form,
  keepAlive,
}: Pick<Curve, "target" | "form" | "keepAlive">): string {
  return [targetLabel(target), form, keepAlive ? "keep-alive" : "no keep-alive"].filter(Boolean).join(", ");
}

/** A curve's rate at that level, "failed" where it ended, and a dash beyond. */
export function formatPoint({ points, failure }: Curve, connections: number): string {
  const point = points.find((it) => it.connections === connections);
  if (point) return formatValue(point.rate, "1/s");
  return failure?.connections === connections ? "failed" : "–";
}

/** Every number of connections that some curve reached or failed at, in order. */
export function sweepLevels(sweep: Curve[]): number[] {
  const all = sweep.flatMap(({ points, failure }) => [...points, ...(failure ? [failure] : [])]);
  return [...new Set(all.map(({ connections }) => connections))].sort((a, b) => a - b);
}

export function describeTimeLeft(seconds: number): string {
  return `about ${seconds < 90 ? `${Math.ceil(seconds / 5) * 5} s` : `${Math.round(seconds / 60)} min`} left`;
}

export function describeTiming({ warmUpSeconds, windowSeconds }: Timing): string {
  return `Each sample has ${warmUpSeconds} s of warm-up, and then ${windowSeconds} s that are measured.`;
}

export function describeCountedLoad({ operation, warmUpOperations, operations }: CountedLoad): string {
  const [before, counted] = [warmUpOperations, operations].map(formatNumber);
  return `Each count is the mean for one ${operation} of ${counted}, after ${before} that warm the server up.`;
}

function capitalise(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A metric's name as a heading. */
export function metricLabel(metric: Pick<Metric, "label">): string {
  return capitalise(metric.label);
}

/** Three significant digits, but every digit before the point. */
export function formatNumber(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en-US", digits);
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB"];
  const power = Math.max(0, Math.min(Math.floor(Math.log2(bytes) / 10), units.length - 1));
  return `${formatNumber(bytes / 1024 ** power)} ${units[power]}`;
}

/** A count's label says what it counts. It has more digits than a time, since it is that exact. */
function formatCount(count: number): string {
  if (count < 1e7) return formatNumber(count);
  return count.toLocaleString("en-US", {
    notation: "compact",
    compactDisplay: "long",
    maximumSignificantDigits: 5,
  });
}

/** A value in a metric's unit (such as `1/s`, `ms` or `B`), scaled to be read: "2,410/s", "1.56 s", "5.2 MiB". */
export function formatValue(value: number, unit: string): string {
  if (unit === "1/s") return `${formatNumber(value)}/s`;
  if (unit === COUNT_UNIT) return formatCount(value);
  if (unit === "×") return formatRatio(value);
  if (unit === "B") return formatBytes(value);
  if (unit === "B/s") return `${formatBytes(value)}/s`;
  if (unit === "ns" && value >= 1000) return formatValue(value / 1e6, "ms");
  if (unit === "ms" && value >= 1000) return `${formatNumber(value / 1000)} s`;
  if (unit === "ms" && value > 0 && value < 1) return `${formatNumber(value * 1000)} µs`;
  return `${formatNumber(value)} ${unit}`.trimEnd();
}

/** "0.67×", "1.04×", "2.1×", "23×": near 1, where the margin lies, the second decimal matters. */
export function formatRatio(ratio: number): string {
  if (ratio < 0.1) return `${ratio.toPrecision(2)}×`;
  return `${ratio.toFixed(ratio < 2 ? 2 : ratio < 20 ? 1 : 0)}×`;
}

/** The median of a target's samples, formatted; a dash if it has none. */
export function formatMedian(metric: Pick<Metric, "samples" | "unit">, target: string): string {
  const samples = metric.samples[target] ?? [];
  return samples.length === 0 ? "–" : formatValue(median(samples), metric.unit);
}

function between(low: number, high: number): string {
  return `between ${formatRatio(low)} and ${formatRatio(high)}`;
}

/** How much better or worse a speed-up is, as a percentage of the baseline's value. */
function change(speedup: number, better: Metric["better"]): string {
  const ratio = better === "higher" ? speedup : 1 / speedup;
  const percent = Math.abs(ratio - 1) * 100;
  return `${formatNumber(Number(percent.toFixed(percent < 1 ? 2 : 1)))}% ${ratio < 1 ? "lower" : "higher"}`;
}

type Speedup = Pick<Comparison, "speedup" | "low" | "high" | "bound">;

/** "2.1×", or for a bound "at least 1.90×". */
export function formatSpeedup({ speedup, low, high, bound }: Speedup): string {
  if (!bound) return formatRatio(speedup);
  return bound === "lower" ? `at least ${formatRatio(low)}` : `at most ${formatRatio(high)}`;
}

/** "1.90× to 2.3×". A bound has no interval, so it gives the empty string. */
export function formatInterval({ low, high, bound }: Speedup): string {
  return bound ? "" : `${formatRatio(low)} to ${formatRatio(high)}`;
}

/** "2.1× (1.90× to 2.3×)", or for a bound "at least 1.90×". */
export function formatComparison(it: Speedup): string {
  return it.bound ? formatSpeedup(it) : `${formatSpeedup(it)} (${formatInterval(it)})`;
}

function marginOf({ marginPercent = MARGIN * 100 }: Comparison): string {
  return `${marginPercent}%`;
}

/** A change that a gate found. It may be too small for a ratio to show, so it is in percent of the base's value. */
function describeGated(
  metric: Metric,
  { speedup, low, high, verdict }: Comparison,
  target: string,
  baseline: string,
): string {
  const percent = (ratio: number): string => {
    const share = Math.abs((metric.better === "higher" ? ratio : 1 / ratio) - 1);
    return `${formatNumber(Math.round(share * 10_000) / 100)}%`;
  };
  const [least, most] = verdict === "worse" ? [high, low] : [low, high];
  const range = low === high ? "" : `, between ${percent(least)} and ${percent(most)}`;
  const change =
    metric.name === COUNT_METRIC
      ? `executes ${percent(speedup)} ${verdict === "worse" ? "more" : "fewer"} ${metric.label} than ${baseline}`
      : `is ${percent(speedup)} ${verdict} than ${baseline} in ${metric.label}`;
  return `${capitalise(target)} ${change}${range}.`;
}

/** A count is exact enough to say where within the margin it lies. */
function describeCount({ label }: Metric, comparison: Comparison, target: string, baseline: string): string {
  const { speedup, low, high, verdict } = comparison;
  if (verdict === "better")
    return `${capitalise(baseline)} executes ${formatRatio(speedup)} as many ${label} as ${target}, ${between(low, high)}.`;
  if (verdict === "worse")
    return `${capitalise(target)} executes ${formatRatio(1 / speedup)} as many ${label} as ${baseline}, ${between(1 / high, 1 / low)}.`;
  const range = `from ${change(high, "lower")} to ${change(low, "lower")}`;
  return verdict === "equivalent"
    ? `${capitalise(target)} is within ${marginOf(comparison)} of ${baseline} in ${label}: ${range}.`
    : `No verdict: the ${label} of ${target} may be anything ${range} than on ${baseline}.`;
}

/** One comparison as a sentence. A loss is worded as plainly as a win. */
function describeComparison(
  metric: Metric,
  comparison: Comparison,
  target: string,
  baseline: string,
): string {
  const { speedup, low, high, verdict, bound, marginPercent } = comparison;
  if (marginPercent !== undefined && !bound && (verdict === "better" || verdict === "worse"))
    return describeGated(metric, comparison, target, baseline);
  if (metric.name === COUNT_METRIC) return describeCount(metric, comparison, target, baseline);
  const subject = capitalise(target);
  if (verdict === "equivalent") {
    return `${subject} is within ${marginOf(comparison)} of ${baseline} in ${metric.label}, ${between(low, high)}.`;
  }
  if (verdict === "inconclusive") {
    const range = `from ${change(low, metric.better)} to ${change(high, metric.better)}`;
    return `No verdict: the ${metric.label} of ${target} may be anything ${range} than on ${baseline}.`;
  }
  if (metric.better === "higher") {
    const only = verdict === "worse" && !bound ? "only " : "";
    const range = bound ? "" : `, ${between(low, high)}`;
    return `${subject} reaches ${only}${formatSpeedup(comparison)} the ${metric.label} of ${baseline}${range}.`;
  }
  const [ratio, least, most] = verdict === "better" ? [speedup, low, high] : [1 / speedup, 1 / high, 1 / low];
  const word = { better: ["quicker", "smaller"], worse: ["slower", "larger"] }[verdict][
    metric.unit === "B" ? 1 : 0
  ];
  if (bound)
    return `${subject} is at least ${formatRatio(least)} ${word} than ${baseline} in ${metric.label}.`;
  return `${subject} is ${formatRatio(ratio)} ${word} than ${baseline} in ${metric.label}, ${between(least, most)}.`;
}

function describeDifference({ of, allowed }: Omit<Difference, "excerpts">, baseline: string): string {
  const fact = `${of === "reply" ? "replies differ" : "output differs"}`;
  return allowed
    ? `Their ${fact}, so they may not be doing the same work.`
    : `No verdict against ${baseline}: the program's ${fact} there, so it may not be doing the same work.`;
}

/** What a summary reads. It quotes nothing from a program, so a difference needs no excerpts. */
export type Summarized = Pick<Result, "metrics" | "targets"> & {
  differences?: Omit<Difference, "excerpts">[];
};

/**
 * The headline metric's verdict, and that of the count beside it. Where the headline has none: its medians, why, and the first verdict that there is.
 * If a gate fails, it gives only the regressions.
 * Pass the run as `builds`, so that a paired verdict names both builds and their commits.
 */
export function summarize(result: Summarized, builds?: Builds): string {
  const { metrics, targets, differences = [] } = result;
  const [metric] = metrics;
  const [target] = targets;
  if (!metric || !target) return "Nothing was measured.";
  const phrase = phrasesOf(targets, builds);
  const verdictsOf = (it: Metric): string[] =>
    it.comparisons.map((one) => describeComparison(it, one, phrase(target), phrase(one.baseline)));
  const caveats = differences.map((it) => describeDifference(it, phrase(it.baseline)));
  const regressed = metrics.filter((it) =>
    it.comparisons.some((one) => one.marginPercent !== undefined && one.verdict === "worse"),
  );
  if (regressed.length > 0) return [...regressed.flatMap(verdictsOf), ...new Set(caveats)].join(" ");
  const counted = metrics.filter((it) => it !== metric && it.name === COUNT_METRIC).flatMap(verdictsOf);
  if (metric.comparisons.length > 0 || differences.some(({ allowed }) => !allowed))
    return [...verdictsOf(metric), ...counted, ...new Set(caveats)].join(" ");

  const medians = targets.map((name) => `${formatMedian(metric, name)} on ${phrase(name)}`);
  // Another timed metric's verdict must not pass for one that was withheld.
  const isStandIn = counted.length === 0 && !metric.hindered;
  const next = isStandIn ? metrics.find(({ comparisons }) => comparisons.length > 0) : undefined;
  return [
    ...counted,
    `${metricLabel(metric)}: ${medians.join(", ")}.`,
    metric.note,
    ...(next ? verdictsOf(next) : []),
  ]
    .filter(Boolean)
    .join(" ");
}

const EMULATED_TIME_MEANS = "Emulated time overstates what a kernel's work costs on a real processor.";
const COUNT_MEANS = "Instructions are all that the guest executed, kernel included, whatever each costs.";

/** What the two ratios of an emulated run mean, in one line. */
export const BOTH_MEASURES_MEAN = `${EMULATED_TIME_MEANS} ${COUNT_MEANS}`;

/** The line that goes under a summary with a count in it. */
export function explainMeasures({
  metrics,
  environment,
}: Pick<Result, "metrics" | "environment">): string | undefined {
  const place = metrics.findIndex(({ name }) => name === COUNT_METRIC);
  if (place < 0) return undefined;
  return place > 0 && environment.accelerator === "tcg" ? BOTH_MEASURES_MEAN : COUNT_MEANS;
}

export const ACCELERATOR_LABELS: Record<Accelerator, string> = { kvm: "KVM", tcg: "emulated", xen: "Xen" };

/** To be shown wherever figures are. */
export function describeAccelerator(accelerator: Accelerator): string {
  return accelerator === "tcg"
    ? "Measured under emulation (TCG): these figures do not predict those on real hardware or KVM."
    : `Measured under ${ACCELERATOR_LABELS[accelerator]}.`;
}

export const NESTED_WARNING =
  "The hypervisor was nested in another virtual machine: these figures do not predict those on real hardware, and are never ranked.";
