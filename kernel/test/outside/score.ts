// The unikernel's outcomes, held against Linux's.

import type { Outcomes } from "./suite.ts";

export interface Score {
  name: string;
  /** How many tests ran on Linux, whatever came of them. */
  tests: number;
  /** Of those that pass on Linux, the ones that pass on the unikernel, and what became of each other one. */
  passed: string[];
  lost: Record<string, string>;
}

export function passing(outcomes: Outcomes): string[] {
  return Object.keys(outcomes).filter((test) => outcomes[test]?.status === "pass");
}

/** A skip is not a pass, and nor is a pass that skips a part which Linux ran. */
export function score(name: string, linux: Outcomes, ours: Outcomes): Score {
  const result: Score = { name, tests: Object.keys(linux).length, passed: [], lost: {} };
  for (const test of passing(linux)) {
    const { status = "not run", skippedParts = [] } = ours[test] ?? {};
    if (status !== "pass") result.lost[test] = status;
    else if (skippedParts.length > (linux[test]?.skippedParts?.length ?? 0))
      result.lost[test] = "partly skipped";
    else result.passed.push(test);
  }
  return result;
}

/** What became of each expected test that did not pass. A test is not run at all unless it passes on Linux. */
export function unmet(expected: string[], { passed, lost }: Score, linux: Outcomes): Record<string, string> {
  const met = new Set(passed);
  const fate = (test: string): string =>
    lost[test] ?? `not run (on Linux: ${linux[test]?.status ?? "not run"})`;
  return Object.fromEntries(expected.filter((test) => !met.has(test)).map((test) => [test, fate(test)]));
}

function countsOf({ tests, passed, lost }: Score): number[] {
  return [tests, passed.length + Object.keys(lost).length, passed.length];
}

/** In Markdown. Shares are rounded down. */
export function table(scores: Score[]): string {
  const total = [0, 1, 2].map((column) => scores.reduce((sum, it) => sum + (countsOf(it)[column] ?? 0), 0));
  const row = (name: string, [tests = 0, linux = 0, ours = 0]: number[]): string[] => {
    const share = linux === 0 ? "" : `${(Math.floor((1000 * ours) / linux) / 10).toFixed(1)}%`;
    return [name, String(tests), String(linux), String(ours), share];
  };
  const heading = ["Suite", "Tests", "Pass on Linux", "Of those, on Unikiln", " Share"];
  const widths = heading.map((title, column) => (column === 0 ? 17 : title.length));
  const rule = widths.map((width, column) => "-".repeat(width - 1) + (column === 0 ? "-" : ":"));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[column] ?? 0);
  return [heading, rule, ...scores.map((it) => row(it.name, countsOf(it))), row("All", total)]
    .map((cells) => `| ${cells.map(pad).join(" | ")} |`)
    .join("\n");
}
