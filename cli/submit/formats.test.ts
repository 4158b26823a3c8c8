import { expect, test } from "vitest";
import { httpResult } from "../../api/test/jobs.ts";
import type { Run } from "../../core/api.ts";
import { FORMATS } from "./formats.ts";
import { judge, type Outcome } from "./gate.ts";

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

test("an inconclusive verdict passes with a warning, unless it is told to fail", () => {
  const noisy = httpResult({ unikernel: 100, base: 100 }, {}, 0.3);
  const run = { base: {} } as Run;
  const policy = { against: "main", failOnRegression: true };
  expect(judge(run, noisy, policy)).toEqual({
    status: "passed",
    warnings: [expect.stringContaining("not ruled out")],
  });
  expect(judge(run, noisy, { ...policy, failOnInconclusive: true }).status).toBe("failed");
  expect(judge(run, httpResult({ unikernel: 50, base: 100 }), { against: "main" }).status).toBe("passed");
});
