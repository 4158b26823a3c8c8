/** An outcome as text, JSON, Markdown or JUnit. Names, messages and console output stay text in each. */

import { formatDifferences, formatResult } from "../../core/result-text.ts";
import { escapeMarkdown, escapeTerminal, escapeXml, jsonText, markdownBlock } from "../../core/escape.ts";
import type { Metric } from "../../core/result.ts";
import {
  type Builds,
  describeAccelerator,
  formatComparison,
  formatMedian,
  labelsOf,
  metricLabel,
  summarize,
} from "../../core/summary.ts";
import type { Gate, Outcome } from "./gate.ts";

const STATUS: Record<Gate["status"], string> = {
  passed: "Passed",
  regression: "Regression",
  failed: "Failed",
  skipped: "Skipped",
  no_base: "Nothing to compare",
  no_verdict: "No verdict",
};
const JUNIT_ELEMENTS: Record<Gate["status"], string> = {
  passed: "",
  regression: "failure",
  failed: "error",
  skipped: "skipped",
  no_base: "skipped",
  no_verdict: "skipped",
};
const CONSOLE_SHOWN = 8000;

export const statusLine = ({ status, reason }: Gate): string =>
  `${STATUS[status]}${reason ? `: ${reason}` : "."}`;

function text({ gate, result, run, url }: Outcome): string {
  const console = run?.error?.console;
  const parts = [
    result && formatResult(result, run),
    console && `The guest's console:\n${console.trimEnd()}`,
    [...gate.warnings.map((warning) => `Warning: ${warning}`), statusLine(gate), url]
      .filter(Boolean)
      .join("\n"),
  ];
  return escapeTerminal(parts.filter(Boolean).join("\n\n"));
}

function json({ gate, result, run, url }: Outcome): string {
  const about = run && {
    id: run.id,
    url,
    name: run.build.name,
    revision: run.build.revision,
    baseName: run.base?.name ?? null,
    base: run.base?.revision ?? null,
    error: run.error,
  };
  return jsonText({ ...result, gate: { ...gate, summary: statusLine(gate) }, run: about });
}

function markdownTable(metrics: Metric[], targets: string[], builds?: Builds): string {
  const rows = metrics.map((metric) => {
    const [it] = metric.comparisons;
    const verdict = it ? [formatComparison(it), it.verdict] : ["–", "–"];
    return [metricLabel(metric), ...targets.map((target) => formatMedian(metric, target)), ...verdict].map(
      escapeMarkdown,
    );
  });
  const heading = [
    "Median",
    ...targets.map(labelsOf(targets, builds)),
    "Speed-up (95% interval)",
    "Verdict",
  ].map(escapeMarkdown);
  const rule = heading.map((_, column) => (column === 0 ? "---" : "---:"));
  return [heading, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function markdown({ name, gate, result, run, url }: Outcome): string {
  const console = run?.error?.console;
  const base = run?.base?.revision.commit;
  const parts = [
    `### Unikiln, ${escapeMarkdown(name)}: ${STATUS[gate.status].toLowerCase()}`,
    gate.reason && escapeMarkdown(statusLine(gate)),
    result && `**${escapeMarkdown(summarize(result, run))}**`,
    result && markdownTable(result.metrics, result.targets, run),
    ...(result ? formatDifferences(result, run).map(markdownBlock) : []),
    console && markdownBlock(console.slice(-CONSOLE_SHOWN)),
    ...[...gate.warnings, ...(result?.warnings ?? [])].map((warning) => `> Warning: ${escapeMarkdown(warning)}`),
    [
      result && describeAccelerator(result.environment.accelerator),
      base && `The base is ${base}.`,
      url && `[Every sample](${url})`,
    ]
      .filter(Boolean)
      .join(" "),
  ];
  return parts.filter(Boolean).join("\n\n");
}

function junit(outcome: Outcome): string {
  const { name, gate, result } = outcome;
  const element = JUNIT_ELEMENTS[gate.status];
  const counts = Object.entries({ failures: "failure", errors: "error", skipped: "skipped" }).map(
    ([attribute, counted]) => `${attribute}="${Number(element === counted)}"`,
  );
  const title = result ? `${result.suite}: ${result.metrics[0]?.label}` : "benchmark";
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    "<testsuites>",
    `<testsuite name="unikiln" tests="1" ${counts.join(" ")}>`,
    `<testcase classname="${escapeXml(name)}" name="${escapeXml(title)}">`,
    ...(element ? [`<${element} message="${escapeXml(statusLine(gate))}"/>`] : []),
    `<system-out>${escapeXml(text(outcome))}</system-out>`,
    "</testcase>",
    "</testsuite>",
    "</testsuites>",
  ].join("\n");
}

export const FORMATS = { text, json, markdown, junit };
export type Format = keyof typeof FORMATS;
