import { expect, test } from "vitest";
import { tallyCargo, tallyVitest } from "./lib/tally.mjs";

const CARGO = `test a ... ok
test result: ok. 12 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.01s
test result: FAILED. 3 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
`;
const VITEST = JSON.stringify({ numPassedTests: 5, numFailedTests: 0, numTotalTests: 7 });

test("cargo's results are added up across test programs", () => {
  expect(tallyCargo(CARGO, false)).toEqual({ passed: 15, failed: 2, skipped: 1 });
});

test("a runner that fails without a failed test, as on a compile error, still counts as a failure", () => {
  expect(tallyCargo("", false).failed).toBe(1);
  expect(tallyVitest(VITEST, true)).toEqual({ passed: 5, failed: 0, skipped: 2 });
  expect(tallyVitest(VITEST, false).failed).toBe(1);
  expect(tallyVitest(undefined, true).failed).toBe(1);
});
