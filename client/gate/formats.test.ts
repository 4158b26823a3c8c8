import { expect, test } from "vitest";
import { httpResult } from "../../api/test/jobs.ts";
import type { Run } from "../../core/api.ts";
import { FORMATS } from "./formats.ts";
import { EXIT, judge, type Outcome } from "./judge.ts";

const HOSTILE = '<img src=x>\x1b[2J\0|[a](http://b) @team #1 "]]>\n# ```';

const outcome: Outcome = {
  name: HOSTILE,
  gate: { status: "failed", reason: HOSTILE, warnings: [HOSTILE] },
  run: { error: { console: HOSTILE }, build: {} } as Run,
};

test("names, messages and console output stay text in every format", () => {
  for (const format of Object.values(FORMATS)) expect(format(outcome)).not.toMatch(/(?!\n)\p{Cc}/u);
  expect(JSON.parse(FORMATS.json(outcome)).gate.reason).toBe(HOSTILE);

  const tags = FORMATS.junit(outcome).match(/<\/?[\w?-]+/g);
  expect(tags?.join("")).toBe(
    "<?xml<testsuites<testsuite<testcase<error<system-out</system-out</testcase</testsuite</testsuites",
  );

  const [before, block, after] = FORMATS.markdown(outcome).split("````");
  expect(block).toContain("<img src=x>");
  expect(`${before}${after}`).not.toMatch(/(?<!\\)[<[|`]|@team|#1|http:\/\/|^# /m);
});

const run = {
  build: { name: "app", revision: { commit: "2222bbbb" } },
  base: { name: "app", revision: { commit: "1111aaaa" } },
} as Run;
const POLICY = { against: "main", failOnRegression: true };

test("an inconclusive verdict lets the job go on without passing it, unless it is told to fail", () => {
  const noisy = httpResult({ unikernel: 100, base: 100 }, {}, 0.3);
  const gate = judge(run, noisy, POLICY);
  expect(gate).toMatchObject({ status: "no_verdict", reason: expect.stringContaining("not ruled out") });
  expect(EXIT[gate.status]).toBe(0);
  expect(judge(run, noisy, { ...POLICY, failOnInconclusive: true }).status).toBe("failed");
  expect(judge(run, httpResult({ unikernel: 50, base: 100 }), { against: "main" }).status).toBe("passed");
});

test.each(Object.entries(FORMATS))(
  "%s says that there is nothing to compare, and not that it passed",
  (_, format) => {
    const result = httpResult({ unikernel: 200, linux: 100 });
    const alone = { ...run, base: null };
    for (const [failOnMissingBase, exitCode] of [
      [false, 0],
      [true, 2],
    ] as const) {
      const gate = judge(alone, result, { ...POLICY, failOnMissingBase });
      const printed = format({ name: "app", run: alone, result, gate });
      expect(printed).toContain("Nothing to compare");
      expect(printed).not.toMatch(/passed|failures="0" errors="0" skipped="0"/i);
      expect(EXIT[gate.status]).toBe(exitCode);
    }
  },
);

test.each(Object.entries(FORMATS))("%s names both builds of a pair, with their commits", (_, format) => {
  const result = httpResult({ unikernel: 50, base: 100 });
  const printed = format({ name: "app", run, result, gate: judge(run, result, POLICY) });
  expect(printed).toMatch(/app at 2222bbbb.*app at 1111aaaa/);
  expect(printed).not.toMatch(/the unikernel/i);
});

test("replies that differ fail the gate, and both are shown", () => {
  const excerpts = { target: "no database", baseline: "20 rows" };
  const differences = [{ baseline: "linux", of: "reply" as const, allowed: false, excerpts }];
  const result = httpResult({ unikernel: 200, linux: 100 }, { differences });
  const gate = judge(run, result, {});
  expect(gate.status).toBe("failed");
  for (const format of Object.values(FORMATS))
    expect(format({ name: "app", result, gate })).toMatch(/no database.*20 rows/s);
});
