/** Results of two builds, for tests of the gate. */
import type { Gated, Thresholds } from "../gate.ts";
import type { Metric } from "../result.ts";
import { compare } from "../statistics.ts";

const KINDS = {
  requests_per_second: { unit: "1/s", better: "higher" },
  instructions: { unit: "instructions", better: "lower" },
  latency_p99: { unit: "ms", better: "lower" },
  memory_in_use: { unit: "B", better: "lower" },
  image_size: { unit: "B", better: "lower" },
} as const;

export function metricOf(name: keyof typeof KINDS, unikernel: number[], base: number[]): Metric {
  const kind = KINDS[name];
  const comparisons = base.length > 1 ? [{ baseline: "base", ...compare(unikernel, base, kind.better) }] : [];
  return { name, label: name.replaceAll("_", " "), ...kind, samples: { unikernel, base }, comparisons };
}

/** Eight pairs, whose ratios are spread evenly on either side of `ratio`. */
export function changed(name: keyof typeof KINDS, ratio: number, spread = 0.002): Metric {
  const steps = [-1, 1, -0.75, 0.75, -0.5, 0.5, -0.25, 0.25];
  const ours = steps.map((step) => 1000 * ratio * Math.exp(step * spread));
  return metricOf(name, ours, Array(steps.length).fill(1000));
}

/** As the runner leaves a metric whose samples other processes disturbed. */
export function disturbed(metric: Metric): Metric {
  return { ...metric, comparisons: [], hindered: { unikernel: "contention", base: "contention" } };
}

export function gated(metrics: Metric[], thresholds: Thresholds = { default: 1 }): Gated {
  return { targets: ["unikernel", "base"], metrics, thresholds };
}
