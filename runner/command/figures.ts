/** The figures that a user's load command prints, as metrics. */
import { withinTimeLimit } from "../../client/files/time-limit.ts";
import type { RunSettings } from "../../core/config.ts";
import type { MetricSpec } from "../suites/suite.ts";

const MATCHING_SECONDS = 5;

const RATE_WORDS = ["per", "rate", "throughput"];
const COST_WORD =
  /^(lat|latency|time|duration|elapsed|delay|rtt|p\d+|[mnu]?s|secs?|seconds|errors?|failures?|failed)$/;

/** What a name suggests: `p99_ms` and `error_rate` are better lower, and `ops_per_second` higher. */
export function usualDirection(name: string): "higher" | "lower" {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[^a-z0-9]+/);
  // "ops_s" is a rate, and "time_s" a time by its first word.
  const isCost = (word: string): boolean => word !== "s" && COST_WORD.test(word);
  const telling = words.find((word) => isCost(word) || RATE_WORDS.includes(word));
  return telling && isCost(telling) ? "lower" : "higher";
}

export function specsOf({ metrics = {}, better = {} }: RunSettings): MetricSpec[] {
  return Object.keys(metrics).map((name) => ({
    name,
    label: name,
    unit: "",
    better: (Object.hasOwn(better, name) && better[name]) || usualDirection(name),
  }));
}

/** `12`, `0.5`, `1.2e6` or `1,234.5`. */
function numberOf(text: string): number | undefined {
  const digits = /^\d{1,3}(,\d{3})+(\.\d+)?$/.test(text) ? text.replaceAll(",", "") : text;
  const value = /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(digits) ? Number(digits) : Number.NaN;
  return Number.isFinite(value) ? value : undefined;
}

/** Tools print their progress before their total, so the last match counts. */
function lastMatch(pattern: string, outputs: string[]): string | undefined {
  for (const output of outputs) {
    let last: RegExpMatchArray | undefined;
    for (const match of output.matchAll(new RegExp(pattern, "gm"))) if (match[0]) last = match;
    if (last) return (last.slice(1).find((group) => group !== undefined) ?? last[0]).trim();
  }
  return undefined;
}

/** Each metric's value from the first of `outputs` that matches, or what is wrong, as words that follow "the output". */
export function readFigures(
  metrics: Record<string, string>,
  outputs: string[],
): Record<string, number> | string {
  const values: Record<string, number> = {};
  for (const [name, pattern] of Object.entries(metrics)) {
    const what = `Matching the pattern of the metric ${name}`;
    const found = withinTimeLimit(what, "Simplify it", () => lastMatch(pattern, outputs), MATCHING_SECONDS);
    if (found === undefined) return `has no match for the metric ${name}, /${pattern}/. Correct the pattern`;
    const value = numberOf(found);
    if (value === undefined) {
      const remedy = "Put just the digits in the pattern's first group";
      return `gives ${JSON.stringify(found.slice(0, 80))} for the metric ${name}, which is no number of 0 or more. ${remedy}`;
    }
    values[name] = value;
  }
  return values;
}
