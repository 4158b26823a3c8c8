/** Saved results as Markdown, which also reads well in a terminal. Every row is shown, whatever its verdict. */
import type { ResultSummary } from "../../core/api.ts";
import { escapeMarkdown } from "../../core/escape.ts";
import type { Comparison, Metric } from "../../core/result.ts";
import { compare, MIN_PAIRS } from "../../core/statistics.ts";
import {
  curveLabel,
  describeAccelerator,
  formatComparison,
  formatMedian,
  formatNumber,
  formatPoint,
  formatValue,
  metricLabel,
  sweepLevels,
  targetLabel,
} from "../../core/summary.ts";
import { CASES, type Case } from "./cases.ts";
import type { Preset } from "./presets.ts";
import { resultOf, type Saved } from "./saved.ts";

export function table(heading: string[], rows: string[][]): string {
  const widths = heading.map((_, column) =>
    Math.max(3, ...[heading, ...rows].map((cells) => cells[column]?.length ?? 0)),
  );
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? "").padEnd(width)).join(" | ")} |`;
  return [heading, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

function list(items: string[]): string {
  return items.map((item) => `- ${item}`).join("\n");
}

/** A goal is met or not only if the whole interval says so. A bound has one end, and no comparison has neither. */
export function judgeGoal(goal: number, found?: Pick<Comparison, "low" | "high" | "bound">): string {
  if (found && found.bound !== "upper" && found.low >= goal) return "met";
  return found && found.bound !== "lower" && found.high < goal ? "not met" : "unsettled";
}

/** A size has no interval, and does not depend on a baseline. */
export function formatLimit({ limits }: Case, metric: Metric): string {
  const [limit, [bytes] = []] = [limits?.[metric.name], metric.samples.unikernel];
  if (limit === undefined || bytes === undefined) return "";
  return `${formatValue(limit, metric.unit)}, ${bytes <= limit ? "met" : "not met"}`;
}

/**
 * Goals are for the unikernel against Debian's Linux or the tuned one, under emulation. A router's are against each of
 * Linux's filters. Any other comparison gets no text.
 */
export function formatGoal(it: Case, result: ResultSummary, metric: Metric, baseline: string): string {
  const goals =
    result.suite === "firewall" ? it.rows : { linux: it.rows, "linux-tuned": it.tunedGoals }[baseline];
  const goal = goals?.[metric.name];
  const applies = result.targets[0] === "unikernel" && result.environment.accelerator === "tcg";
  const found = metric.comparisons.find((comparison) => comparison.baseline === baseline);
  const over = baseline === "linux-tuned" ? " over tuned Linux" : "";
  return goal && applies ? `${goal}×${over}, ${judgeGoal(goal, found)}` : formatLimit(it, metric);
}

function metricRows(it: Case, result: ResultSummary, metric: Metric): string[][] {
  const { targets, environment } = result;
  const [target = "", ...baselines] = targets;
  const count = metric.samples[target]?.length ?? 0;
  const method = `${count > 1 ? `${count} pairs` : "one figure"}, ${environment.accelerator.toUpperCase()}`;
  return (baselines.length > 0 ? baselines : [""]).map((baseline) => {
    const found = metric.comparisons.find((comparison) => comparison.baseline === baseline);
    return [
      `\`${it.name}\``,
      metricLabel(metric),
      `${formatMedian(metric, target)}${target === "unikernel" ? "" : ` (${targetLabel(target)})`}`,
      `${formatMedian(metric, baseline)}${["linux", ""].includes(baseline) ? "" : ` (${targetLabel(baseline)})`}`,
      found ? formatComparison(found) : "",
      found?.verdict ?? (metric.hindered && baseline ? "no verdict" : ""),
      formatGoal(it, result, metric, baseline),
      method,
    ];
  });
}

function caseRows(it: Case, saved: Saved): string[][] {
  const result = resultOf(saved, it.name);
  if (!result) return [[`\`${it.name}\``, "", "", "", "", "failed"]];
  const metrics = Object.keys(it.rows).flatMap(
    (name) => result.metrics.find((metric) => metric.name === name) ?? [],
  );
  return metrics.flatMap((metric) => metricRows(it, result, metric));
}

export function sweepTable(name: string, { sweep, environment }: ResultSummary): string[] {
  if (!sweep) return [];
  const levels = sweepLevels(sweep);
  const rows = sweep.map((curve) => [curveLabel(curve), ...levels.map((level) => formatPoint(curve, level))]);
  return [
    `Requests a second by connections in \`${name}\`, from one boot a row, under ${environment.accelerator.toUpperCase()}:`,
    table(["Curve", ...levels.map(formatNumber)], rows),
  ];
}

export function shareTable(
  { name, shares }: Case,
  { metrics, targets, environment }: ResultSummary,
): string[] {
  const [target = ""] = targets;
  const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
  const rows = (shares ?? []).flatMap(([partName, wholeName, goal]) => {
    const [part, whole] = [partName, wholeName].map((wanted) => metrics.find((it) => it.name === wanted));
    const [parts = [], wholes = []] = [part, whole].map((metric) => metric?.samples[target]);
    if (!part || !whole || parts.length < MIN_PAIRS || parts.length !== wholes.length) return [];
    const { speedup, low, high } = compare(parts, wholes, part.better);
    return [
      [
        metricLabel(part),
        formatMedian(part, target),
        formatMedian(whole, target),
        `${percent(speedup)} (${percent(low)} to ${percent(high)})`,
        goal
          ? `${goal * 100}%, ${judgeGoal(goal, part.hindered || whole.hindered ? undefined : { low, high })}`
          : "",
        `${parts.length} pairs, ${environment.accelerator.toUpperCase()}`,
      ],
    ];
  });
  if (rows.length === 0) return [];
  return [
    `${targetLabel(target)} against itself in \`${name}\`:`,
    table(["Median of", "With", "Without", "Kept (95% interval)", "Goal", "Method"], rows),
  ];
}

/** The two are from separate runs, so the interval does not allow for a drift between those. */
export function restoreTable(cases: Case[], saved: Saved): string[] {
  const rows = cases.flatMap(({ name, cold }) => {
    const [restored, booted] = [name, cold?.case ?? ""].map((it) =>
      resultOf(saved, it)?.metrics.find((metric) => metric.name === "launch_to_answer"),
    );
    const [soon = [], late = []] = [restored, booted].map((metric) => metric?.samples.unikernel);
    const count = Math.min(soon.length, late.length);
    if (!cold || !restored || !booted || count < MIN_PAIRS) return [];
    const found = compare(soon.slice(0, count), late.slice(0, count), "lower");
    return [
      [
        `\`${name}\``,
        formatMedian(booted, "unikernel"),
        formatMedian(restored, "unikernel"),
        formatComparison(found),
        `${cold.goal}×, ${judgeGoal(cold.goal, restored.hindered || booted.hindered ? undefined : found)}`,
      ],
    ];
  });
  if (rows.length === 0) return [];
  return [
    "The unikernel's first answer from a snapshot, against its own cold boot in the `boot` case:",
    table(["Case", "Cold", "Restored", "Sooner (95% interval)", "Goal"], rows),
  ];
}

/** Each distinct text once, after the cases that it holds for. */
function grouped(cases: Case[], textsOf: (it: Case) => string[]): string[] {
  return [...new Set(cases.flatMap(textsOf))].map((text) => {
    const names = cases.filter((it) => textsOf(it).includes(text)).map(({ name }) => `\`${name}\``);
    return `${names.length === cases.length && cases.length > 1 ? "Every case" : names.join(", ")}: ${text}`;
  });
}

function describeMachine({ environment }: ResultSummary): string {
  const { hostCpu, hypervisor, machine, cpus, memoryMib, versions, accelerator } = environment;
  const guest = `${hypervisor} ${versions[hypervisor]}, ${machine}, ${cpus} vCPU, ${memoryMib} MiB`;
  const kernels = [
    `Our kernel is ${versions.kernel}`,
    versions.linux && `and Linux ${versions.linux}`,
  ].filter(Boolean);
  return escapeMarkdown(`${hostCpu}; ${guest}. ${kernels.join(", ")}. ${describeAccelerator(accelerator)}`);
}

function remarksOn({ name, rows, shares = [] }: Case, saved: Saved): string[] {
  const found = saved[name];
  if (!found) return [];
  if ("failure" in found) return [escapeMarkdown(found.failure)];
  const failures = (found.sweep ?? []).flatMap((curve) =>
    curve.failure ? `${curveLabel(curve)} failed. ${curve.failure.reason}` : [],
  );
  const shown = [...Object.keys(rows), ...shares.flat()];
  const withheld = found.metrics.flatMap(({ name, hindered, note }) =>
    shown.includes(name) && (hindered || found.differences) ? (note ?? []) : [],
  );
  return [...found.warnings, ...withheld, ...failures].map(escapeMarkdown);
}

/** The machines that measured `cases`, and their failures and warnings. */
export function formatNotes(cases: Case[], saved: Saved): string[] {
  const machines = grouped(cases, ({ name }) => {
    const result = resultOf(saved, name);
    return result ? [describeMachine(result)] : [];
  });
  const remarks = grouped(cases, (it) => remarksOn(it, saved));
  return [
    "Measured on:",
    list(machines),
    ...(remarks.length > 0 ? ["Failures and warnings:", list(remarks)] : []),
  ];
}

const HEADING = [
  "Case",
  "Median of",
  "Unikernel",
  "Linux",
  "Speed-up (95% interval)",
  "Verdict",
  "Goal",
  "Method",
];

export function formatCases(saved: Saved): string {
  const cases = CASES.filter(({ name }) => saved[name]);
  const rows = cases.flatMap((it) => caseRows(it, saved));
  const others = cases.flatMap((it) => {
    const result = resultOf(saved, it.name);
    return result ? [...sweepTable(it.name, result), ...shareTable(it, result)] : [];
  });
  return [table(HEADING, rows), ...others, ...restoreTable(cases, saved), ...formatNotes(cases, saved)].join(
    "\n\n",
  );
}

export function formatPreset(
  name: string,
  { title, source, rows, differences }: Preset,
  saved: Saved,
): string {
  const cells = rows.map(({ what, theirs, ours, case: id }) => {
    const result = resultOf(saved, id);
    const figure = result && ours(result);
    if (result && figure) return [what, theirs, figure, result.environment.accelerator.toUpperCase()];
    return [what, theirs, saved[id] && !result ? "failed" : "not measured"];
  });
  return [
    `### ${title}`,
    `${source} Ours are from \`unikiln results ${name}\`.`,
    table(["", title, "Unikiln", "Ours under"], cells),
    list(["The machines differ, so this is no ranking.", ...differences]),
  ].join("\n\n");
}
