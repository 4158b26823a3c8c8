import { expect, test } from "vitest";
import { metricsOf, schedule, warningsOf } from "./samples.ts";

const targets = ["unikernel", "linux"];
const time = { name: "time", label: "time", unit: "ms", better: "lower", resolution: 0.1 };

function samples(make) {
  return schedule(targets, 6).map((raw) => ({ raw, values: {}, elapsedMs: 100, foreignMs: 0, ...make(raw) }));
}

function timed(unikernel, linux) {
  return samples(({ target, pair }) => ({ values: { time: { unikernel, linux }[target] * (1 + pair) } }));
}

test("pairing cancels drift that both targets share", () => {
  const [{ comparisons }] = metricsOf([time], targets, timed(10, 12));
  const ratio = expect.closeTo(1.2);
  expect(comparisons).toEqual([
    { baseline: "linux", speedup: ratio, low: ratio, high: ratio, verdict: "better" },
  ]);
});

test.each([
  [time, 2, "too short"],
  [time, 0, "too short"],
  [{ ...time, resolution: undefined }, 0, "could not be measured"],
])("a value that the clock cannot resolve gives no verdict (%#)", (spec, value, words) => {
  const [metric] = metricsOf([spec], targets, timed(value, 500));
  expect(metric).toMatchObject({ comparisons: [], note: expect.stringContaining(words) });
  expect(metric.samples.unikernel).toHaveLength(6);
});

test.each([
  ["the same answers", () => ({ answer: "a" }), []],
  ["answers that always vary", ({ target, pair }) => ({ answer: target + pair }), []],
  ["an answer for each target", ({ target }) => ({ answer: target }), [/output differs/]],
  [
    "one odd answer",
    ({ target, pair }) => ({ answer: `${target === "unikernel" && pair === 3}` }),
    [/output differs/],
  ],
  ["a busy machine", () => ({ foreignMs: 40 }), [/took 40%/]],
  [
    "a warning on one target",
    ({ target }) => ({ warnings: target === "linux" ? ["Hot."] : [] }),
    [/^Linux: Hot\.$/],
  ],
  ["a warning on both", () => ({ warnings: ["Hot."] }), [/^Hot\.$/]],
])("warnings for %s", (_, make, patterns) => {
  expect(warningsOf(targets, samples(make))).toEqual(
    patterns.map((pattern) => expect.stringMatching(pattern)),
  );
});

test("the host gets no verdict against emulated guests, and a target that lacks samples none at all", () => {
  const all = ["unikernel", "linux", "native", "other"];
  const taken = schedule(all, 6).map((raw) => ({ raw, values: raw.target === "other" ? {} : { time: 100 } }));
  const [{ comparisons, note }] = metricsOf([time], all, taken, ["native"]);
  expect(comparisons.map(({ baseline }) => baseline)).toEqual(["linux"]);
  expect(note).toMatch(/emulated.*lacks samples/);
});
