import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../host/paths.ts";
import { describeSkips, sum, tallyCargo, tallyVitest } from "./lib/tally.mjs";
import { sourceFiles } from "./lib/unit-tests.mjs";

const CARGO = `test a ... ok
test tap::b ... ignored, needs root
test result: ok. 12 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s
test c ... ignored
test result: FAILED. 3 passed; 2 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s
`;
const VITEST = [
  { name: "a.test.ts > one", state: "passed" },
  { name: "a.test.ts > two", state: "skipped", reason: "needs root" },
];

test("cargo's results are added up across test programs", () => {
  expect(tallyCargo(CARGO, false)).toMatchObject({ passed: 15, failed: 2 });
});

test("a runner that fails without a failed test, as on a compile error, still counts as a failure", () => {
  expect(tallyCargo("", false).failed).toBe(1);
  expect(tallyVitest(VITEST, true)).toMatchObject({ passed: 1, failed: 0 });
  expect(tallyVitest(VITEST, false).failed).toBe(1);
  expect(tallyVitest(undefined, true).failed).toBe(1);
});

test("skipped tests are counted, and named under their reasons", () => {
  const { skipped } = sum([tallyCargo(CARGO, false), tallyVitest(VITEST, true)]);
  expect(describeSkips(skipped).split("\n")).toEqual([
    "3 skipped",
    "  needs root (2)",
    "    tap::b",
    "    a.test.ts > two",
    "  no reason given (1)",
    "    c",
  ]);
  expect(describeSkips([])).toBe("0 skipped");
});

test('every skip gives its reason: `({ skip }) => skip(condition, "why")`, or `#[ignore = "why"]`', () => {
  const silentSkip = /\b(test|it|describe)(\.\w+)*\.(runIf|skipIf|skip|todo)\b|\bskip\(\)|#\[ignore\]/;
  const tests = sourceFiles(packageRoot).filter((path) => /\.rs$|\.test\.ts$|\btest\/.*\.ts$/.test(path));
  expect(tests.filter((path) => silentSkip.test(readFileSync(join(packageRoot, path), "utf8")))).toEqual([]);
});
