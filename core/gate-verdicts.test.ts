import { expect, test } from "vitest";
import { checksOf, type Gated } from "./gate.ts";
import { withGateVerdicts } from "./gate-verdicts.ts";
import { summarize } from "./summary.ts";
import { changed, disturbed, gated, metricOf } from "./test/gated.ts";

const RATE = "requests_per_second";
const COUNT = "instructions";
const judged = (result: Gated): Gated => ({ ...result, metrics: withGateVerdicts(result) });

test.each([
  [
    1.03,
    0.002,
    1,
    "worse",
    "This build executes 3% more instructions than the base build, between 2.85% and 3.15%.",
  ],
  [1.08, 0.002, 10, "equivalent", "This build is within 10% of the base build"],
  [1.005, 0.002, 1, "equivalent", "This build is within 1% of the base build"],
  [0.97, 0.002, 1, "better", "This build executes 3% fewer instructions"],
  [1.02, 0.03, 1, "inconclusive", "No verdict"],
])("a count of %d× (±%d) at a threshold of %d%% is %s", (ratio, spread, threshold, verdict, words) => {
  const result = judged(gated([changed(COUNT, ratio, spread)], { default: threshold }));
  expect(result.metrics[0]?.comparisons).toMatchObject([{ verdict, marginPercent: threshold }]);
  expect(summarize(result)).toContain(words);
});

test.each([
  ["the count", [changed(RATE, 1), changed(COUNT, 1.03)], /^This build executes 3% more/],
  [
    "a size",
    [changed(RATE, 1), metricOf("image_size", [1030], [1000])],
    /^This build is 3% worse .* image size\./,
  ],
  ["disturbed samples", [disturbed(changed(RATE, 0.5)), changed(COUNT, 1)], /^This build is 50% worse/],
])("a regression in %s leads the summary, and the gate still finds the same", (_, metrics, lead) => {
  const before = gated(metrics, { default: 1, size: 1 });
  expect(summarize(judged(before))).toMatch(lead);
  expect(checksOf(judged(before))).toEqual(checksOf(before));
});

test("a run against Linux keeps the margin of 5%", () => {
  const result = { ...gated([changed(RATE, 0.97)]), targets: ["unikernel", "linux"] };
  expect(withGateVerdicts(result)).toEqual(result.metrics);
});

test("a loss that is only a bound cannot be cleared", () => {
  const metric = changed(RATE, 0.9);
  const bounded = {
    ...metric,
    comparisons: metric.comparisons.map((it) => ({ ...it, bound: "upper" as const })),
  };
  expect(checksOf(gated([bounded], { default: 20 }))).toMatchObject([{ outcome: "unsettled" }]);
});
