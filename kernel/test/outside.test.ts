// A quick share of Go's and Python's own tests. `npm run test:outside` runs them all.

import { expect, test } from "vitest";
import { execute, Tracker } from "./outside/execute.ts";
import { readExpected } from "./outside/expected.ts";
import { GO_SUITES } from "./outside/go.ts";
import { PYTHON_SUITES } from "./outside/python.ts";
import { score, table, unmet } from "./outside/score.ts";

/** Each with its number of vCPUs. Go's tests run in parallel, so they get two. */
const QUICK: Record<string, number> = { "go/os": 2, "python/posix": 1, "python/mmap": 1 };

test.for([...GO_SUITES, ...PYTHON_SUITES].filter(({ name }) => name in QUICK))(
  "$name passes what it is expected to",
  { timeout: 600_000 },
  async (suite, { skip }) => {
    const { release, tests } = readExpected(suite);
    const present = await suite.release();
    skip(present !== release, `needs ${release}, whose tests are listed, and this is ${present}`);
    const outcomes = await execute({ suite, target: "unikernel", cpus: QUICK[suite.name] });
    const fates = tests.map((name) => `${name}: ${outcomes[name]?.status ?? "not run"}`);
    expect(fates.filter((fate) => !fate.endsWith(": pass"))).toEqual([]);
    expect(tests).not.toEqual([]);
  },
);

test("the test that a guest dies in is blamed, and paused ones remain", () => {
  const [go] = GO_SUITES;
  const tracker = new Tracker(["TestA", "TestB", "TestC", "TestD"]);
  const lines = [
    "=== RUN   TestA",
    "=== PAUSE TestA",
    "=== RUN   TestB",
    "--- SKIP: TestB/part (0.00s)",
    "--- PASS: TestB (0.00s)",
    "=== RUN   TestC",
    "--- PASS: TestC/part (0.00s)",
  ];
  for (const line of lines) tracker.accept(go.parse(`\x16${line}`));
  tracker.finish("hang");
  expect(tracker.outcomes).toMatchObject({
    TestB: { status: "pass", skippedParts: ["part"] },
    TestC: { status: "hang" },
  });
  expect(tracker.remaining).toEqual(["TestA", "TestD"]);
  expect(go.parse("--- PASS: TestA (0.00s)"), "a line that a test printed").toBeUndefined();
});

test("only what passes on Linux counts, and a skip is not a pass", () => {
  const [pass, skip, fail] = ["pass", "skip", "fail"].map((status) => ({ status }));
  const linux = { a: pass, b: pass, c: pass, d: pass, e: fail, f: pass, g: pass };
  const result = score("suite", linux, {
    a: pass,
    b: skip,
    c: { ...pass, skippedParts: ["x"] },
    e: pass,
    f: fail,
    g: pass,
  });
  expect(result.lost).toEqual({ b: "skip", c: "partly skipped", d: "not run", f: "fail" });
  expect(table([result])).toMatch(/\| All +\| +7 \| +6 \| +2 \| +33\.3% \|/);
});

test("an expected test that did not run is a failure, whichever target left it out", () => {
  const [pass, fail] = [{ status: "pass" }, { status: "fail" }];
  const linux = { passes: pass, lostOnOurs: pass, failsOnLinux: fail, notExpected: pass };
  const result = score("suite", linux, { passes: pass });
  expect(unmet(["passes", "lostOnOurs", "failsOnLinux", "neverListed"], result, linux)).toEqual({
    lostOnOurs: "not run",
    failsOnLinux: "not run (on Linux: fail)",
    neverListed: "not run (on Linux: not run)",
  });
});
