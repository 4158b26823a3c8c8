/** One workload on several hypervisors. Each row is a run of its own, so only its speed-up has an interval. */
import { HYPERVISOR_FACTS, HypervisorName } from "./hypervisors.ts";
import type { Result } from "./result.ts";
import { formatComparison, formatMedian, targetLabel } from "./summary.ts";

export function matrixOf(offered: readonly string[]): HypervisorName[] {
  return HypervisorName.options.filter((name) => HYPERVISOR_FACTS[name].isInMatrix && offered.includes(name));
}

export interface MatrixRow {
  hypervisor: HypervisorName;
  result?: Pick<Result, "metrics" | "targets" | "environment">;
  /** Why there is no result. */
  state?: string;
}

export function rowLabel({ hypervisor, result }: MatrixRow): string {
  return `${HYPERVISOR_FACTS[hypervisor].label}${result?.environment.nested ? " (nested)" : ""}`;
}

/** One metric's medians, with the first target's speed-up over the second. The first row is the heading. */
export function matrixTable(rows: MatrixRow[], metricName: string): string[][] {
  const targets = rows.find(({ result }) => result)?.result?.targets ?? [];
  const body = rows.map((row) => {
    const metric = row.result?.metrics.find(({ name }) => name === metricName);
    const [first] = metric?.comparisons ?? [];
    return [
      rowLabel(row),
      ...targets.map((target) => (metric ? formatMedian(metric, target) : "–")),
      first ? formatComparison(first) : "–",
      first?.verdict ?? row.state ?? "–",
    ];
  });
  return [["Median", ...targets.map(targetLabel), "Speed-up (95% interval)", "Verdict"], ...body];
}

/** The metrics that any row has, with the headline first. */
export function matrixMetrics(rows: MatrixRow[]): Result["metrics"] {
  const all = rows.flatMap(({ result }) => result?.metrics ?? []).filter(({ detail }) => !detail);
  return all.filter(({ name }, index) => all.findIndex((it) => it.name === name) === index);
}
