/** A result for the terminal: the answer, then every metric side by side, then what qualifies them. */
import { describeMix } from "./mix.ts";
import { countLabel, formatShare, hottest, type Profile } from "./profile.ts";
import { describeProfile, profilesOf } from "./profile-text.ts";
import type { Curve, Metric, Result } from "./result.ts";
import { describeSplit, splitOf } from "./split.ts";
import {
  type Builds,
  curveLabel,
  describeAccelerator,
  describeCountedLoad,
  describeTiming,
  explainMeasures,
  formatInterval,
  formatMedian,
  formatNumber,
  formatPoint,
  formatSpeedup,
  labelsOf,
  metricLabel,
  summarize,
  sweepLevels,
  targetLabel,
} from "./summary.ts";

const HOTTEST_SHOWN = 15;

function row(metric: Metric, targets: string[]): string[] {
  const verdicts = targets.slice(1).flatMap((target) => {
    const found = metric.comparisons.find(({ baseline }) => baseline === target);
    if (!found) return ["", "", ""];
    return [formatSpeedup(found), formatInterval(found), found.verdict];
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

function formatProfile(target: string, profile: Profile): string {
  const frames = hottest(profile).map(([frame, share]) => [frame, formatShare(share)]);
  const counts = Object.entries(profile.counts).map(([name, count]) => [
    countLabel(name),
    formatNumber(count),
  ]);
  return [
    `${targetLabel(target)}: ${describeProfile(profile)}`,
    frames.length > 0 &&
      table([["Frame", profile.unit ? "Instructions" : "Time"], ...frames.slice(0, HOTTEST_SHOWN)]),
    counts.length > 0 && table([["Count", profile.requests ? "A request" : "In all"], ...counts]),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** What the program gave on each side of each difference. It is users' text. */
export function formatDifferences(
  { targets, differences = [] }: Pick<Result, "targets" | "differences">,
  builds?: Builds,
): string[] {
  const label = labelsOf(targets, builds);
  return differences.map(({ baseline, of, allowed, excerpts }) => {
    const quote = (target: string, text: string): string =>
      `${label(target)}'s ${of}:\n${text.replace(/^/gm, "  | ")}`;
    const remedy = allowed ? [] : ["If this difference is meant, give --allow-difference."];
    return [quote(targets[0] ?? "", excerpts.target), quote(baseline, excerpts.baseline), ...remedy].join(
      "\n",
    );
  });
}

export function formatResult(result: Result, builds?: Builds): string {
  const { targets, metrics, warnings, environment } = result;
  const answer = summarize(result, builds);
  const split = splitOf(result);
  const label = labelsOf(targets, builds);
  const heading = [
    "Median",
    ...targets.map(label),
    ...targets
      .slice(1)
      .flatMap((target) => [
        targets.length > 2 ? `Over ${label(target)}` : "Speed-up",
        "95% interval",
        "Verdict",
      ]),
  ];
  const allNotes = [...new Set(metrics.flatMap(({ note }) => note ?? []))];
  const notes = allNotes.filter(
    (note) => ![answer, ...allNotes].some((it) => it !== note && it.includes(note)),
  );
  const { hypervisor, machine, cpus, memoryMib, hostCpu, accelerator } = environment;
  const footer = [
    ...describeMix(result.requests ?? []),
    ...notes,
    `Suite ${result.suite}, ${result.raw.length} boots: ${hypervisor} ${machine}, ${cpus} vCPU, ${memoryMib} MiB, on ${hostCpu}.`,
    ...(result.timing ? [describeTiming(result.timing)] : []),
    ...(result.counting ? [describeCountedLoad(result.counting)] : []),
    describeAccelerator(accelerator),
    ...(result.standard === false
      ? ["The settings are not the standard ones, so this run would not be ranked."]
      : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
  ];
  return [
    [answer, explainMeasures(result)].filter(Boolean).join("\n"),
    ...formatDifferences(result, builds),
    table([heading, ...metrics.map((metric) => row(metric, targets))]),
    ...(result.sweep ? [formatSweep(result.sweep)] : []),
    ...(split ? [describeSplit(split)] : []),
    ...profilesOf(result).map(([target, profile]) => formatProfile(target, profile)),
    footer.join("\n"),
  ].join("\n\n");
}
