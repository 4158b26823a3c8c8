/** Results as words. The command line and the pages both use these, so that they never disagree. */
import type { Accelerator, Comparison, Curve, Metric, Result } from "./result.ts";
import { MARGIN, median } from "./statistics.ts";

const TARGET_LABELS: Record<string, string> = {
  unikernel: "Unikernel",
  linux: "Linux",
  "linux-tuned": "Tuned Linux",
  "linux-twin": "Linux again",
  "linux-iptables": "iptables",
  "linux-ipset": "ipset",
  "linux-nftables": "nftables rules",
  "linux-nftables-sets": "nftables sets",
  native: "Native",
  container: "Container",
  base: "Base",
};

const IN_SENTENCES: Record<string, string> = {
  unikernel: "the unikernel",
  "linux-tuned": "tuned Linux",
  "linux-twin": "its twin",
  native: "the host",
  container: "the container",
  base: "the base build",
};

/** A target's name as a heading. */
export function targetLabel(target: string): string {
  return Object.hasOwn(TARGET_LABELS, target) ? String(TARGET_LABELS[target]) : capitalise(target);
}

function targetInSentence(target: string): string {
  return Object.hasOwn(IN_SENTENCES, target) ? String(IN_SENTENCES[target]) : targetLabel(target);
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

/** A value in a metric's unit (such as `1/s`, `ms` or `B`), scaled to be read: "2,410/s", "1.56 s", "5.2 MiB". */
export function formatValue(value: number, unit: string): string {
  if (unit === "1/s") return `${formatNumber(value)}/s`;
  if (unit === "B") return formatBytes(value);
  if (unit === "B/s") return `${formatBytes(value)}/s`;
  if (unit === "ns" && value >= 1000) return formatValue(value / 1e6, "ms");
  if (unit === "ms" && value >= 1000) return `${formatNumber(value / 1000)} s`;
  if (unit === "ms" && value > 0 && value < 1) return `${formatNumber(value * 1000)} µs`;
  return `${formatNumber(value)} ${unit}`;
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
  return `${formatNumber(Math.round(Math.abs(ratio - 1) * 1000) / 10)}% ${ratio < 1 ? "lower" : "higher"}`;
}

/** One comparison as a sentence. A loss is worded as plainly as a win. */
export function describeComparison(metric: Metric, comparison: Comparison, target: string): string {
  const { speedup, low, high, verdict } = comparison;
  const subject = capitalise(targetInSentence(target));
  const baseline = targetInSentence(comparison.baseline);
  if (verdict === "equivalent") {
    return `${subject} is within ${MARGIN * 100}% of ${baseline} in ${metric.label}, ${between(low, high)}.`;
  }
  if (verdict === "inconclusive") {
    const range = `from ${change(low, metric.better)} to ${change(high, metric.better)}`;
    return `No verdict: ${targetInSentence(target)}'s ${metric.label} may be anything ${range} than on ${baseline}.`;
  }
  if (metric.better === "higher") {
    const only = verdict === "worse" ? "only " : "";
    return `${subject} reaches ${only}${formatRatio(speedup)} the ${metric.label} of ${baseline}, ${between(low, high)}.`;
  }
  const [ratio, range] =
    verdict === "better" ? [speedup, between(low, high)] : [1 / speedup, between(1 / high, 1 / low)];
  const word = { better: ["quicker", "smaller"], worse: ["slower", "larger"] }[verdict][
    metric.unit === "B" ? 1 : 0
  ];
  return `${subject} is ${formatRatio(ratio)} ${word} than ${baseline} in ${metric.label}, ${range}.`;
}

/** The headline metric's verdict. Where it has none: its medians, why, and the first verdict that there is. */
export function summarize(result: Pick<Result, "metrics" | "targets">): string {
  const [metric] = result.metrics;
  const [target] = result.targets;
  if (!metric || !target) return "Nothing was measured.";
  if (metric.comparisons.length > 0) {
    return metric.comparisons.map((comparison) => describeComparison(metric, comparison, target)).join(" ");
  }
  const medians = result.targets.map((name) => `${formatMedian(metric, name)} on ${targetInSentence(name)}`);
  const next = result.metrics.find(({ comparisons }) => comparisons.length > 0);
  const instead = next && summarize({ ...result, metrics: [next] });
  return [`${metricLabel(metric)}: ${medians.join(", ")}.`, metric.note, instead].filter(Boolean).join(" ");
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
