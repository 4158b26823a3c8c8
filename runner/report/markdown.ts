/** Saved results as Markdown, which also reads well in a terminal. Every row is shown, whatever its verdict. */
import type { ResultSummary } from "../../core/api.ts";
import type { Comparison, Metric } from "../../core/result.ts";
import { compare, MIN_PAIRS } from "../../core/statistics.ts";
import {
  curveLabel,
  describeAccelerator,
  formatComparison,
  formatMedian,
  formatNumber,
  formatPoint,
  metricLabel,
  sweepLevels,
  targetLabel,
} from "../../core/summary.ts";
import { CASES, type Case } from "./cases.ts";
import type { Preset } from "./presets.ts";
import { resultOf, type Saved } from "./saved.ts";

/** A failure may quote a guest. */
function plain(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[\\|<>[\]*`&]/g, "\\$&");
}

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

function metricRows(
  { name, rows }: Case,
  { targets, environment }: ResultSummary,
  metric: Metric,
): string[][] {
  const [target = "", ...baselines] = targets;
  const count = metric.samples[target]?.length ?? 0;
  const method = `${count > 1 ? `${count} pairs` : "one figure"}, ${environment.accelerator.toUpperCase()}`;
  return (baselines.length > 0 ? baselines : [""]).map((baseline) => {
    const found = metric.comparisons.find((it) => it.baseline === baseline);
    const goal =
      target === "unikernel" &&
      baseline === "linux" &&
      environment.accelerator === "tcg" &&
      rows[metric.name];
    return [
      `\`${name}\``,
      metricLabel(metric),
      `${formatMedian(metric, target)}${target === "unikernel" ? "" : ` (${targetLabel(target)})`}`,
      `${formatMedian(metric, baseline)}${["linux", ""].includes(baseline) ? "" : ` (${targetLabel(baseline)})`}`,
      found ? formatComparison(found) : "",
      found?.verdict ?? (metric.hindered && baseline ? "no verdict" : ""),
      goal ? `${goal}×, ${judgeGoal(goal, found)}` : "",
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

function sweepTable(name: string, { sweep, environment }: ResultSummary): string[] {
  if (!sweep) return [];
  const levels = sweepLevels(sweep);
  const rows = sweep.map((curve) => [curveLabel(curve), ...levels.map((level) => formatPoint(curve, level))]);
  return [
    `Requests a second by connections in \`${name}\`, from one boot a row, under ${environment.accelerator.toUpperCase()}:`,
    table(["Curve", ...levels.map(formatNumber)], rows),
  ];
}

function shareTable({ name, shares }: Case, { metrics, targets, environment }: ResultSummary): string[] {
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

/** Each distinct text once, after the cases that it holds for. */
function grouped(names: string[], textsOf: (name: string) => string[]): string[] {
  return [...new Set(names.flatMap(textsOf))].map((text) => {
    const where = names.filter((name) => textsOf(name).includes(text));
    return `${where.length === names.length && names.length > 1 ? "Every case" : where.map((name) => `\`${name}\``).join(", ")}: ${text}`;
  });
}

function describeMachine({ environment }: ResultSummary): string {
  const { hostCpu, hypervisor, machine, cpus, memoryMib, versions, accelerator } = environment;
  const guest = `${hypervisor} ${versions[hypervisor]}, ${machine}, ${cpus} vCPU, ${memoryMib} MiB`;
  const kernels = [
    `Our kernel is ${versions.kernel}`,
    versions.linux && `and Linux ${versions.linux}`,
  ].filter(Boolean);
  return plain(`${hostCpu}; ${guest}. ${kernels.join(", ")}. ${describeAccelerator(accelerator)}`);
}

function remarksOn({ name, rows, shares = [] }: Case, saved: Saved): string[] {
  const found = saved[name];
  if (!found) return [];
  if ("failure" in found) return [plain(found.failure)];
  const failures = (found.sweep ?? []).flatMap((curve) =>
    curve.failure ? `${curveLabel(curve)} failed. ${curve.failure.reason}` : [],
  );
  const shown = [...Object.keys(rows), ...shares.flat()];
  const withheld = found.metrics.flatMap(({ name, hindered, note }) =>
    shown.includes(name) && (hindered || found.differences) ? (note ?? []) : [],
  );
  return [...found.warnings, ...withheld, ...failures].map(plain);
}

export function formatCases(saved: Saved): string {
  const cases = CASES.filter(({ name }) => saved[name]);
  const names = cases.map(({ name }) => name);
  const each = (texts: (result: ResultSummary, name: string) => string[]) => (name: string) => {
    const result = resultOf(saved, name);
    return result ? texts(result, name) : [];
  };
  const heading = [
    "Case",
    "Median of",
    "Unikernel",
    "Linux",
    "Speed-up (95% interval)",
    "Verdict",
    "Goal",
    "Method",
  ];
  const remarks = grouped(names, (name) =>
    cases.flatMap((it) => (it.name === name ? remarksOn(it, saved) : [])),
  );
  return [
    table(
      heading,
      cases.flatMap((it) => caseRows(it, saved)),
    ),
    ...names.flatMap(each((result, name) => sweepTable(name, result))),
    ...cases.flatMap((it) => each((result) => shareTable(it, result))(it.name)),
    "Measured by `unikiln results CASE...`, on:",
    list(
      grouped(
        names,
        each((result) => [describeMachine(result)]),
      ),
    ),
    ...(remarks.length > 0 ? ["Failures and warnings:", list(remarks)] : []),
  ].join("\n\n");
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
