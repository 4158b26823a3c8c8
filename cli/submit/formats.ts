/** An outcome as text, JSON, Markdown or JUnit. Names, messages and console output stay text in each. */
import type { Metric } from "../../core/result.ts";
import {
  describeAccelerator,
  formatMedian,
  formatRatio,
  metricLabel,
  summarize,
  targetLabel,
} from "../../core/summary.ts";
import { formatResult } from "../result-text.ts";
import { jsonText, safeText } from "../terminal.ts";
import type { Gate, Outcome } from "./gate.ts";

const STATUS: Record<Gate["status"], string> = {
  passed: "Passed",
  regression: "Regression",
  failed: "Failed",
  skipped: "Skipped",
};
const CONSOLE_SHOWN = 8000;

const statusLine = ({ status, reason }: Gate): string => `${STATUS[status]}${reason ? `: ${reason}` : "."}`;

function text({ gate, result, run, url }: Outcome): string {
  const console = run?.error?.console;
  const parts = [
    result && formatResult(result),
    console && `The guest's console:\n${console.trimEnd()}`,
    [...gate.warnings.map((warning) => `Warning: ${warning}`), statusLine(gate), url]
      .filter(Boolean)
      .join("\n"),
  ];
  return safeText(parts.filter(Boolean).join("\n\n"));
}

function json({ gate, result, run, url }: Outcome): string {
  const about = run && {
    id: run.id,
    url,
    revision: run.build.revision,
    base: run.base?.revision ?? null,
    error: run.error,
  };
  return jsonText({ ...result, gate, run: about });
}

/** One line, in which nothing is markup, a link, a mention or a table's border. */
function inline(words: string): string {
  return safeText(words)
    .replace(/\s+/g, " ")
    .replace(/[\\`*_[\]<>|~&!$]/g, "\\$&")
    .replace(/[@#]|:(?=\/\/)|(?<=www)(?=\.)/gi, "$&\u2060");
}

function fenced(block: string): string {
  const fence = "`".repeat(Math.max(2, ...(block.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}text\n${safeText(block).trimEnd()}\n${fence}`;
}

function markdownTable(metrics: Metric[], targets: string[]): string {
  const rows = metrics.map((metric) => {
    const [it] = metric.comparisons;
    const verdict = it
      ? [`${formatRatio(it.speedup)} (${formatRatio(it.low)} to ${formatRatio(it.high)})`, it.verdict]
      : ["–", "–"];
    return [metricLabel(metric), ...targets.map((target) => formatMedian(metric, target)), ...verdict].map(
      inline,
    );
  });
  const heading = ["Median", ...targets.map(targetLabel), "Speed-up (95% interval)", "Verdict"].map(inline);
  const rule = heading.map((_, column) => (column === 0 ? "---" : "---:"));
  return [heading, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function markdown({ name, gate, result, run, url }: Outcome): string {
  const console = run?.error?.console;
  const base = run?.base?.revision.commit;
  const parts = [
    `### Unikiln, ${inline(name)}: ${STATUS[gate.status].toLowerCase()}`,
    gate.reason && inline(gate.reason),
    result && `**${inline(summarize(result))}**`,
    result && markdownTable(result.metrics, result.targets),
    console && fenced(console.slice(-CONSOLE_SHOWN)),
    ...[...gate.warnings, ...(result?.warnings ?? [])].map((warning) => `> Warning: ${inline(warning)}`),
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

function xml(words: string): string {
  return safeText(words)
    .replace(/[\ufffe\uffff\p{Surrogate}]/gu, "\ufffd")
    .replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function junit(outcome: Outcome): string {
  const { name, gate, result } = outcome;
  const element = { passed: "", regression: "failure", failed: "error", skipped: "skipped" }[gate.status];
  const counts = Object.entries({ failures: "failure", errors: "error", skipped: "skipped" }).map(
    ([attribute, counted]) => `${attribute}="${Number(element === counted)}"`,
  );
  const title = result ? `${result.suite}: ${result.metrics[0]?.label}` : "benchmark";
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    "<testsuites>",
    `<testsuite name="unikiln" tests="1" ${counts.join(" ")}>`,
    `<testcase classname="${xml(name)}" name="${xml(title)}">`,
    ...(element ? [`<${element} message="${xml(gate.reason ?? "")}"/>`] : []),
    `<system-out>${xml(text(outcome))}</system-out>`,
    "</testcase>",
    "</testsuite>",
    "</testsuites>",
  ].join("\n");
}

export const FORMATS = { text, json, markdown, junit };
export type Format = keyof typeof FORMATS;
