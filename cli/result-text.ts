/** A result for the terminal: the answer, then every metric side by side, then what qualifies them. */
import { describeMissing } from "../core/compatibility.ts";
import { countLabel, describeProfile, formatShare, hottest, type Profile } from "../core/profile.ts";
import type { Curve, Metric, Result } from "../core/result.ts";
import {
  curveLabel,
  describeAccelerator,
  formatMedian,
  formatNumber,
  formatPoint,
  formatRatio,
  metricLabel,
  summarize,
  sweepLevels,
  targetLabel,
} from "../core/summary.ts";

const HOTTEST_SHOWN = 15;

function row(metric: Metric, targets: string[]): string[] {
  const verdicts = targets.slice(1).flatMap((target) => {
    const found = metric.comparisons.find(({ baseline }) => baseline === target);
    if (!found) return ["", "", ""];
    return [
      formatRatio(found.speedup),
      `${formatRatio(found.low)} to ${formatRatio(found.high)}`,
      found.verdict,
    ];
  });
  return [metricLabel(metric), ...targets.map((target) => formatMedian(metric, target)), ...verdicts];
}

export function table(rows: string[][]): string {
  const width = (column: number): number => Math.max(...rows.map((cells) => cells[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column));
  return rows.map((cells) => cells.map(pad).join("   ").trimEnd()).join("\n");
}

function formatSweep(sweep: Curve[]): string {
  const levels = sweepLevels(sweep);
  const rows = sweep.map((curve) => [curveLabel(curve), ...levels.map((level) => formatPoint(curve, level))]);
  const failures = sweep.flatMap((curve) =>
    curve.failure ? `${curveLabel(curve)} failed. ${curve.failure.reason}` : [],
  );
  return [table([["Connections (one boot a row)", ...levels.map(formatNumber)], ...rows]), ...failures].join(
    "\n",
  );
}

function formatProfile(profile: Profile): string {
  const frames = hottest(profile).map(([frame, share]) => [frame, formatShare(share)]);
  const counts = Object.entries(profile.counts).map(([name, count]) => [
    countLabel(name),
    formatNumber(count),
  ]);
  return [
    describeProfile(profile),
    table([["Innermost frame", "Time"], ...frames.slice(0, HOTTEST_SHOWN)]),
    table([["Count", profile.requests ? "A request" : "In all"], ...counts]),
  ].join("\n\n");
}

export function formatResult(result: Result): string {
  const { targets, metrics, warnings, environment } = result;
  const answer = summarize(result);
  const heading = [
    "Median",
    ...targets.map(targetLabel),
    ...targets
      .slice(1)
      .flatMap((target) => [
        targets.length > 2 ? `Over ${targetLabel(target)}` : "Speed-up",
        "95% interval",
        "Verdict",
      ]),
  ];
  const notes = new Set(metrics.flatMap(({ note }) => (note && !answer.includes(note) ? note : [])));
  const { hypervisor, machine, cpus, memoryMib, hostCpu, accelerator } = environment;
  const footer = [
    ...notes,
    `Suite ${result.suite}, ${result.raw.length} boots: ${hypervisor} ${machine}, ${cpus} vCPU, ${memoryMib} MiB, on ${hostCpu}.`,
    describeAccelerator(accelerator),
    ...(result.standard === false
      ? ["The settings are not the standard ones, so this run would not be ranked."]
      : []),
    ...(result.compatibility ? describeMissing(result.compatibility) : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  return [
    answer,
    table([heading, ...metrics.map((metric) => row(metric, targets))]),
    ...(result.sweep ? [formatSweep(result.sweep)] : []),
    ...(result.profile ? [formatProfile(result.profile)] : []),
    footer.join("\n"),
  ].join("\n\n");
}
