import { expect, test } from "vitest";
import { httpResult } from "../../api/test/jobs.ts";
import type { Run } from "../../core/api.ts";
import type { Frame } from "../../core/flame-graph.ts";
import { diffProfiles } from "../../core/profile-diff.ts";
import { drawFlameGraph } from "./flame-graph.ts";
import { FORMATS } from "./formats.ts";
import { EXIT, judge, type Outcome } from "./judge.ts";

const HOSTILE = '<img src=x>\x1b[2J\0|[a](http://b) @team #1 "]]>\n# ```';

const outcome: Outcome = {
  name: HOSTILE,
  gate: { status: "failed", reason: HOSTILE, warnings: [HOSTILE] },
  console: HOSTILE,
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
  const gate = judge(noisy, POLICY);
  expect(gate).toMatchObject({ status: "no_verdict", reason: expect.stringContaining("not ruled out") });
  expect(EXIT[gate.status]).toBe(0);
  expect(judge(noisy, { ...POLICY, failOnInconclusive: true }).status).toBe("failed");
  expect(judge(httpResult({ unikernel: 50, base: 100 }), { against: "main" }).status).toBe("passed");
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
      const gate = judge(result, { ...POLICY, failOnMissingBase });
      const printed = format({ name: "app", run: alone, result, gate });
      expect(printed).toContain("Nothing to compare");
      expect(printed).not.toMatch(/passed|failures="0" errors="0" skipped="0"/i);
      expect(EXIT[gate.status]).toBe(exitCode);
    }
  },
);

test.each(Object.entries(FORMATS))("%s names both builds of a pair, with their commits", (_, format) => {
  const result = httpResult({ unikernel: 50, base: 100 });
  const printed = format({ name: "app", run, builds: run, result, gate: judge(result, POLICY, run) });
  expect(printed).toMatch(/app at 2222bbbb.*app at 1111aaaa/);
  expect(printed).not.toMatch(/the unikernel/i);
});

test("replies that differ fail the gate, and both are shown", () => {
  const excerpts = { target: "no database", baseline: "20 rows" };
  const differences = [{ baseline: "linux", of: "reply" as const, allowed: false, excerpts }];
  const result = httpResult({ unikernel: 200, linux: 100 }, { differences });
  const gate = judge(result, {});
  expect(gate.status).toBe("failed");
  for (const format of Object.values(FORMATS))
    expect(format({ name: "app", result, gate })).toMatch(/no database.*20 rows/s);
});

test("a regression names the function that grew, and its name stays text in the comment and the flame graph", () => {
  const profileOf = (...stacks: string[]) => ({
    stacks: stacks.map((stack) => ({ stack, count: 500 })),
    counts: {},
  });
  const profiles = { profile: profileOf("main;old", `main;${HOSTILE}`), baseProfile: profileOf("main;old") };
  const result = httpResult({ unikernel: 50, base: 100 }, profiles);
  const comment = FORMATS.markdown({ name: "app", result, gate: judge(result, POLICY) });
  expect(comment).toMatch(/^\| \\<img src=x.* \| main \| \+100% \|$/m);

  const svg = drawFlameGraph(diffProfiles(result)?.root as Frame, HOSTILE);
  expect(new Set(svg.match(/(?<=<)\w+/g))).toEqual(new Set(["svg", "rect", "text", "g", "title"]));
  expect(svg).toContain("<title>old (50.0%)</title>");
  expect(svg).toContain("<title>main (100.0%, +100% on the base)</title>");
});

test("a threshold for a metric that does not exist fails the gate, and lists those that do", () => {
  const result = httpResult({ unikernel: 100, base: 100 }, { thresholds: { requests: 1 } });
  expect(judge(result, POLICY)).toMatchObject({
    status: "failed",
    reason: expect.stringMatching(/names requests,.*requests_per_second, image_size/),
  });
});
