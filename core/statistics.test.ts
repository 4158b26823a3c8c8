import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { compare, median, verdictOf } from "./statistics.ts";
import { normals } from "./test/random.ts";

const reference = JSON.parse(
  readFileSync(new URL("test/statistics-reference.json", import.meta.url), "utf8"),
);

test.each(reference.cases)(
  "agrees with SciPy on $target.length pairs",
  ({ target, baseline, ...expected }) => {
    const { speedup, low, high } = compare(target, baseline, "higher");
    expect(speedup).toBeCloseTo(expected.speedup, 8);
    expect(low).toBeCloseTo(expected.low, 8);
    expect(high).toBeCloseTo(expected.high, 8);
  },
);

test("a speed-up above 1 means that the first target wins, whichever way is better", () => {
  const [small, large] = [
    [10, 11, 9, 10, 12, 10],
    [20, 21, 19, 22, 20, 23],
  ];
  const win = compare(large, small, "higher");
  expect(win.verdict).toBe("better");
  expect(compare(small, large, "lower").speedup).toBeCloseTo(win.speedup);
  const loss = compare(small, large, "higher");
  expect(loss.verdict).toBe("worse");
  expect([loss.low, loss.high]).toEqual([expect.closeTo(1 / win.high), expect.closeTo(1 / win.low)]);
});

test.each([
  [1.051, 3, "better"],
  [1.049, 3, "inconclusive"],
  [0.5, 0.952, "worse"],
  [0.5, 0.953, "inconclusive"],
  [0.953, 1.049, "equivalent"],
  [1.01, 1.04, "equivalent"],
  [0.952, 1.049, "inconclusive"],
  [0.953, 1.051, "inconclusive"],
])("an interval from %f to %f is %s", (low, high, verdict) => {
  expect(verdictOf(low, high)).toBe(verdict);
});

test("identical samples are equivalent", () => {
  const same = Array(6).fill(5);
  expect(compare(same, same, "lower")).toEqual({ speedup: 1, low: 1, high: 1, verdict: "equivalent" });
});

test("refuses samples that cannot give an interval", () => {
  const six = [1, 2, 3, 4, 5, 6];
  expect(() => compare(six.slice(1), six.slice(1), "higher")).toThrow("6 values or more");
  expect(() => compare(six, [...six, 7], "higher")).toThrow("pairs");
  for (const bad of [0, -1, Number.NaN, Number.POSITIVE_INFINITY]) {
    expect(() => compare(six.with(2, bad), six, "higher")).toThrow("positive and finite");
  }
});

test("the median sorts by value", () => {
  expect([median([100, 9, 20]), median([4, 1, 30, 2])]).toEqual([20, 3]);
});

describe("in simulation", () => {
  const TRIALS = 10_000;

  /** The share of runs for which `counts` holds, when each boot has log-normal noise. */
  function rate({ ratio, noise, pairs }, counts) {
    const normal = normals(1);
    const boots = (mean) => Array.from({ length: pairs }, () => mean * Math.exp(noise * normal()));
    const runs = Array.from({ length: TRIALS }, () => compare(boots(ratio), boots(1), "higher"));
    return runs.filter(counts).length / TRIALS;
  }

  test.each([
    [1.2, 0.97],
    [1.1, 0.27],
  ])("20 pairs with noise 0.1 find a ratio of %f with probability %f", (ratio, expected) => {
    const found = rate({ ratio, noise: 0.1, pairs: 20 }, ({ verdict }) => verdict === "better");
    expect(Math.abs(found - expected)).toBeLessThan(0.015);
  });

  test.each([6, 8, 20])("%i pairs with noise 0.2 seldom find a difference where there is none", (pairs) => {
    const wrong = rate({ ratio: 1, noise: 0.2, pairs }, ({ verdict }) =>
      ["better", "worse"].includes(verdict),
    );
    expect(wrong).toBeGreaterThan(0);
    expect(wrong).toBeLessThan(0.015);
  });

  // The exact levels are 1 - 2 P(W ≤ k), for k = 0, 3 and 52.
  test.each([
    [6, 0.969],
    [8, 0.961],
    [20, 0.952],
  ])("the interval of %i pairs covers the truth with probability %f", (pairs, level) => {
    const covered = rate({ ratio: 1.5, noise: 0.2, pairs }, ({ low, high }) => low <= 1.5 && 1.5 <= high);
    expect(Math.abs(covered - level)).toBeLessThan(0.007);
  });
});
