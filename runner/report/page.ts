/**
 * The tables of a results page, for a person to read: each case's headline and whatever has a goal.
 * The file of saved results beside the page has the rest.
 */
import type { ResultSummary } from "../../core/api.ts";
import type { Metric } from "../../core/result.ts";
import { formatComparison, formatMedian, metricLabel, targetLabel } from "../../core/summary.ts";
import { SUITES } from "../suites/index.ts";
import { versionOf } from "../suites/suite.ts";
import { CASES, type Case } from "./cases.ts";
import {
  formatGoal,
  formatLimit,
  formatNotes,
  restoreTable,
  shareTable,
  sweepTable,
  table,
} from "./markdown.ts";
import { resultOf, type Saved } from "./saved.ts";

const SPEED_HEADING = [
  "Case",
  "Median of",
  "Unikernel",
  "Over Debian's Linux",
  "Goal",
  "Over the strongest Linux",
  "Pairs",
];

/** A figure against an earlier baseline would flatter the unikernel. One with no baseline still holds. */
function isOutdated({ suite, suiteVersion, targets }: ResultSummary): boolean {
  return targets.length > 1 && suiteVersion !== versionOf(SUITES[suite]);
}

function shownMetrics({ rows, tunedGoals }: Case, { metrics }: ResultSummary): Metric[] {
  const names = Object.keys(rows).filter(
    (name, index) => index === 0 || rows[name] !== null || tunedGoals?.[name],
  );
  return names.flatMap((name) => metrics.find((metric) => metric.name === name) ?? []);
}

function overBaseline({ samples, comparisons }: Metric, baseline: string): string {
  const found = comparisons.find((it) => it.baseline === baseline);
  if (!found) return samples[baseline] ? "no verdict" : "";
  return `${formatComparison(found)}${found.verdict === "better" ? "" : `, ${found.verdict}`}`;
}

/** Of several baselines, the one that leaves the least speed-up. One with no verdict might be that one. */
function strongestOf(metric: Metric, baselines: string[]): string {
  const speedupOver = (baseline: string): number =>
    metric.comparisons.find((it) => it.baseline === baseline)?.speedup ?? 0;
  return baselines.reduce((a, b) => (speedupOver(b) < speedupOver(a) ? b : a), baselines[0] ?? "");
}

function overStrongest(metric: Metric, baselines: string[]): string {
  if (baselines.length < 2) return "";
  const strongest = strongestOf(metric, baselines);
  return `${targetLabel(strongest)}: ${overBaseline(metric, strongest)}`;
}

function goalBaseline({ tunedGoals }: Case, metric: Metric, baselines: string[]): string {
  if (tunedGoals?.[metric.name]) return "linux-tuned";
  return baselines.includes("linux") ? "linux" : strongestOf(metric, baselines);
}

function speedRows(it: Case, result: ResultSummary | undefined): string[][] {
  if (!result) return [[`\`${it.name}\``, "failed"]];
  const [target = "", ...baselines] = result.targets;
  return shownMetrics(it, result).map((metric) => [
    `\`${it.name}\``,
    metricLabel(metric),
    `${formatMedian(metric, target)}${target === "unikernel" ? "" : ` (${targetLabel(target)})`}`,
    overBaseline(metric, "linux"),
    formatGoal(it, result, metric, goalBaseline(it, metric, baselines)),
    overStrongest(metric, baselines),
    String(metric.samples[target]?.length ?? 0),
  ]);
}

function sizeRow(it: Case, result: ResultSummary | undefined): string[] {
  const { name, rows } = it;
  if (!result) return [`\`${name}\``, "failed"];
  const figures = Object.keys(rows).flatMap((wanted) => {
    const metric = result.metrics.find((found) => found.name === wanted);
    if (!metric) return ["", "", ""];
    return [formatMedian(metric, "unikernel"), formatLimit(it, metric), formatMedian(metric, "linux")];
  });
  return [`\`${name}\``, ...figures];
}

export function formatPage(saved: Saved): string {
  const isCurrent = ({ name }: Case): boolean => {
    const result = resultOf(saved, name);
    return result ? !isOutdated(result) : name in saved;
  };
  const cases = CASES.filter(isCurrent);
  const missing = CASES.filter((it) => !it.isExtra && !isCurrent(it)).map(({ name }) => `\`${name}\``);
  const isOfSize = ({ rows }: Case): boolean => "least_memory" in rows;
  return [
    "## Speed",
    table(
      SPEED_HEADING,
      cases.filter((it) => !isOfSize(it)).flatMap((it) => speedRows(it, resultOf(saved, it.name))),
    ),
    ...cases.flatMap((it) => {
      const result = resultOf(saved, it.name);
      return result ? [...sweepTable(it.name, result), ...shareTable(it, result)] : [];
    }),
    ...restoreTable(cases, saved),
    ...(missing.length > 0 ? [`Not measured with today's suites: ${missing.join(", ")}.`] : []),
    "## Size",
    table(
      ["Case", "Least memory", "Goal", "On Linux", "Image", "Goal", "On Linux"],
      cases.filter(isOfSize).map((it) => sizeRow(it, resultOf(saved, it.name))),
    ),
    "## Conditions",
    ...formatNotes(cases, saved),
  ].join("\n\n");
}
