/** The two parts of a count, as metrics. core/split.ts reads them. */
import type { Metric } from "../../core/result.ts";
import { KERNEL_METRIC, PROGRAM_METRIC } from "../../core/split.ts";
import type { Count } from "../driver/counted.ts";
import { type Exclusions, metricsOf } from "../samples.ts";

/** Empty unless the first target's count has parts. Another system's image has none. */
export function splitMetricsOf(
  { spec, targets, load, sampler: { samples } }: Count,
  exclusions: Exclusions,
): Metric[] {
  const split = targets.filter((target) =>
    samples.some(({ raw, values }) => raw.target === target && PROGRAM_METRIC in values),
  );
  if (split[0] !== targets[0]) return [];
  const per = load ? ` per ${load.operation}` : "";
  const specs = [
    { ...spec, name: PROGRAM_METRIC, label: `program instructions${per}`, detail: true },
    { ...spec, name: KERNEL_METRIC, label: `kernel instructions${per}`, detail: true },
  ];
  return metricsOf(specs, split, samples, exclusions);
}
