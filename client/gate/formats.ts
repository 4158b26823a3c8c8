/** An outcome as text, JSON, Markdown or JUnit. Names, messages and console output stay text in each. */

import { escapeMarkdown, escapeTerminal, escapeXml, jsonText, markdownBlock } from "../../core/escape.ts";
import { CHECK_HEADING, checkRow } from "../../core/gate-text.ts";
import { diffProfiles, GROWTH_HEADING, growthRow, NO_GROWTH } from "../../core/profile-diff.ts";
import type { Result } from "../../core/result.ts";
import { formatDifferences, formatResult, table } from "../../core/result-text.ts";
import {
  type Builds,
  describeAccelerator,
  explainMeasures,
  formatComparison,
  formatMedian,
  labelsOf,
  metricLabel,
  summarize,
} from "../../core/summary.ts";
import type { Gate, Outcome } from "./judge.ts";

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

/** The gate's checks and the functions that grew, as tables that `draw` lays out. */
function explain({ gate, result }: Outcome, draw: (rows: string[][]) => string): string[] {
  const grown = result && diffProfiles(result)?.grown;
  return [
    ...(gate.checks ? [draw([CHECK_HEADING, ...gate.checks.map(checkRow)])] : []),
    ...(grown ? [grown.length > 0 ? draw([GROWTH_HEADING, ...grown.map(growthRow)]) : NO_GROWTH] : []),
  ];
}

function text(outcome: Outcome): string {
  const { gate, result, builds, console, url } = outcome;
  const parts = [
    // The functions that grew say more than one build's hottest.
    result && formatResult(result.baseProfile ? { ...result, profile: undefined } : result, builds),
    console && `The guest's console:\n${console.trimEnd()}`,
    ...explain(outcome, table),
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
  const grown = result && diffProfiles(result)?.grown;
  return jsonText({ ...result, gate: { ...gate, grown, summary: statusLine(gate) }, run: about });
}

/** The first row is the heading. */
function markdownTable(rows: string[][]): string {
  const [heading = [], ...body] = rows.map((cells) => cells.map(escapeMarkdown));
  const rule = heading.map((_, column) => (column === 0 ? "---" : "---:"));
  return [heading, rule, ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function metricRows({ metrics, targets }: Result, builds?: Builds): string[][] {
  const rows = metrics.map((metric) => {
    const [it] = metric.comparisons;
    const verdict = it ? [formatComparison(it), it.verdict] : ["–", "–"];
    return [metricLabel(metric), ...targets.map((target) => formatMedian(metric, target)), ...verdict];
  });
  return [
    ["Median", ...targets.map(labelsOf(targets, builds)), "Speed-up (95% interval)", "Verdict"],
    ...rows,
  ];
}

function markdown(outcome: Outcome): string {
  const { name, gate, result, builds, console, run, url } = outcome;
  const base = run?.base?.revision.commit;
  const answer = result && escapeMarkdown(summarize(result, builds));
  const parts = [
    `### Unikiln, ${escapeMarkdown(name)}: ${STATUS[gate.status].toLowerCase()}`,
    gate.reason && `**${escapeMarkdown(statusLine(gate)).trim()}**`,
    ...explain(outcome, markdownTable),
    answer && (gate.reason ? answer : `**${answer}**`),
    result && markdownTable(metricRows(result, builds)),
    ...(result ? formatDifferences(result, builds).map(markdownBlock) : []),
    console && markdownBlock(console.slice(-CONSOLE_SHOWN)),
    ...[...gate.warnings, ...(result?.warnings ?? [])].map(
      (warning) => `> Warning: ${escapeMarkdown(warning)}`,
    ),
    [
      result && explainMeasures(result),
      result && describeAccelerator(result.environment.accelerator),
      base && `The base is ${base}.`,
      url && `[${result?.baseProfile ? "The flame graph and every sample" : "Every sample"}](${url})`,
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
