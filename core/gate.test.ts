import { describe, expect, test } from "vitest";
import {
  checksOf,
  FALSE_ALARM_RATE,
  needsProfiles,
  outcomeOf,
  thresholdsOf,
  unmatchedThresholds,
} from "./gate.ts";
import { checkRow, describeChecks } from "./gate-text.ts";
import { changed, disturbed, gated, metricOf } from "./test/gated.ts";
import { normals } from "./test/random.ts";

const RATE = "requests_per_second";
const COUNT = "instructions";
const outcome = (...args: Parameters<typeof gated>) => outcomeOf(checksOf(gated(...args)));

test.each([
  ["beyond the threshold", 1.03, 0.002, "regression"],
  ["beyond it, although the interval reaches inside it", 1.012, 0.01, "regression"],
  ["beyond it, but the interval holds no change", 1.03, 0.1, "unsettled"],
  ["real, but surely within it", 1.005, 0.002, "cleared"],
  ["within it, but not surely", 1.008, 0.005, "unsettled"],
  ["an improvement", 0.5, 0.1, "cleared"],
])("a count that is %s", (_, ratio, spread, expected) => {
  expect(outcome([changed(COUNT, ratio, spread)])).toBe(expected);
});

test("a sleep fails by time, although the count is unchanged", () => {
  const checks = checksOf(gated([changed(RATE, 0.9, 0.02), changed(COUNT, 1)]));
  expect(checks.map(checkRow)).toEqual([
    ["Instructions", "0% (−0.15% to +0.15%)", "1%", "within threshold"],
    ["Requests per second", "−10% (−11.3% to −8.64%)", "1%", "regression"],
  ]);
});

test("on a busy machine the count clears equal builds, and only a large loss of time fails", () => {
  const busy = (ratio: number) => [disturbed(changed(RATE, ratio, 0.05)), changed(COUNT, 1)];
  expect([1, 0.85, 0.5].map((ratio) => outcome(busy(ratio)))).toEqual(["cleared", "cleared", "regression"]);
  expect(describeChecks(checksOf(gated(busy(1))))).toMatch(/requests per second is not ruled out.*disturbed/);
  expect(outcome(busy(1).slice(0, 1)), "with no count").toBe("unsettled");
});

test("a count that failed leaves no verdict, however good the time", () => {
  const count = { ...changed(COUNT, 1), samples: { unikernel: [1], base: [] }, comparisons: [] };
  expect(outcome([changed(RATE, 1), count])).toBe("unsettled");
});

test("against Linux only the headline is checked", () => {
  const result = { ...gated([changed(RATE, 1), changed(COUNT, 2)]), targets: ["unikernel", "linux"] };
  expect(checksOf(result).map(({ metric }) => metric)).toEqual([RATE]);
});

test("size and memory are checked when they have thresholds, and need no profile", () => {
  const metrics = [
    changed(RATE, 0.95),
    changed("memory_in_use", 1.2),
    metricOf("image_size", [1020], [1000]),
  ];
  const findings = (thresholds: Record<string, number>) =>
    checksOf(gated(metrics, thresholds)).map((it) => it.outcome);
  expect(findings({ default: 10 })).toEqual(["cleared"]);
  expect(findings({ time: 10, memory: 25, size: 2 })).toEqual(["cleared", "cleared", "cleared"]);
  expect(findings({ time: 4, memory: 15, size: 1.9 })).toEqual(["regression", "regression", "regression"]);
  expect(needsProfiles(gated(metrics, { time: 10, memory: 15, size: 1 }))).toBe(false);
  expect(needsProfiles(gated(metrics, { time: 4 }))).toBe(true);
});

test("a mistyped metric is told from one that this run does not measure", () => {
  const thresholds = thresholdsOf({ threshold: 2, thresholds: { time: 9, instrutions: 1, instructions: 1 } });
  expect(thresholds.default).toBe(2);
  expect(unmatchedThresholds(gated([changed(COUNT, 1)], thresholds))).toEqual({
    unmeasured: ["time"],
    unknown: ["instrutions"],
  });
});

describe("in simulation", () => {
  const TRIALS = 4000;
  const NAMES = [RATE, COUNT, "latency_p99", "memory_in_use"] as const;

  /** The share of gates that fail equal builds. The metrics are independent, and a threshold of 0 hides nothing. */
  function falseAlarms(pairs: number[], noise: (normal: () => number) => number): number {
    const normal = normals(1);
    const names = NAMES.slice(0, pairs.length);
    const thresholds = Object.fromEntries(names.map((name) => [name, 0]));
    const boots = (count = 0) => Array.from({ length: count }, () => Math.exp(noise(normal)));
    const fails = () =>
      outcome(
        names.map((name, i) => metricOf(name, boots(pairs[i]), boots(pairs[i]))),
        thresholds,
      ) === "regression";
    return Array.from({ length: TRIALS }, fails).filter(Boolean).length / TRIALS;
  }

  const even = (normal: () => number) => 0.1 * normal();
  const withStalls = (normal: () => number) => 0.02 * normal() + (normal() > 1 ? Math.abs(normal()) : 0);

  // The exact rates follow from the signed-rank distribution. A simulated one may stray by three standard errors.
  test.each([
    [[6, 6], even, 1 / 64],
    [[6, 8], even, 1 - (63 / 64) * (254 / 256)],
    [[8, 8], even, 1 - (253 / 256) ** 2],
    [[8, 8], withStalls, 1 - (253 / 256) ** 2],
    [[8, 8, 8, 8], even, 1 - (255 / 256) ** 4],
    [[20, 20], even, 1 - (1 - 0.01198) ** 2],
  ])("metrics with %j pairs fail equal builds in under 2.5% of gates", (pairs, noise, exact) => {
    expect(exact).toBeLessThan(FALSE_ALARM_RATE);
    expect(Math.abs(falseAlarms(pairs, noise) - exact)).toBeLessThan(3 * Math.sqrt(exact / TRIALS));
  });
});
