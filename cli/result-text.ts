/** A result for the terminal: the answer, then every metric side by side, then what qualifies them. */
import { describeMissing } from "../core/compatibility.ts";
import type { Metric, Result } from "../core/result.ts";
import {
  describeAccelerator,
  formatMedian,
  formatRatio,
  metricLabel,
  summarize,
  targetLabel,
} from "../core/summary.ts";

function row(metric: Metric, targets: string[]): string[] {
  const verdicts = metric.comparisons.flatMap(({ speedup, low, high, verdict }) => [
    formatRatio(speedup),
    `${formatRatio(low)} to ${formatRatio(high)}`,
    verdict,
  ]);
  return [metricLabel(metric), ...targets.map((target) => formatMedian(metric, target)), ...verdicts];
}

function table(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((cells) => cells[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column));
  return rows.map((cells) => cells.map(pad).join("   ")).join("\n");
}

export function formatResult(result: Result): string {
  const { targets, metrics, warnings, environment } = result;
  const answer = summarize(result);
  const heading = [
    "Median",
    ...targets.map(targetLabel),
    ...targets.slice(1).flatMap(() => ["Speed-up", "95% interval", "Verdict"]),
  ];
  const notes = new Set(metrics.flatMap(({ note }) => (note && !answer.includes(note) ? note : [])));
  const { hypervisor, machine, cpus, memoryMib, hostCpu, accelerator } = environment;
  const footer = [
    ...notes,
    `Suite ${result.suite}, ${result.raw.length} boots: ${hypervisor} ${machine}, ${cpus} vCPU, ${memoryMib} MiB, on ${hostCpu}.`,
    describeAccelerator(accelerator),
    ...(result.compatibility ? describeMissing(result.compatibility) : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  return [answer, table([heading, ...metrics.map((metric) => row(metric, targets))]), footer.join("\n")].join(
    "\n\n",
  );
}
