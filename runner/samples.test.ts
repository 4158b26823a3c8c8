import { expect, test } from "vitest";
import { differencesOf, metricsOf, schedule, warningsOf } from "./samples.ts";

const targets = ["unikernel", "linux"];
const time = { name: "time", label: "time", unit: "ms", better: "lower", resolution: 0.1 };

function samples(make) {
  return schedule(targets, 6).map((raw) => ({ raw, values: {}, ...make(raw) }));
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
  const [{ comparisons, note }] = metricsOf([time], all, taken, { unemulated: ["native"] });
  expect(comparisons.map(({ baseline }) => baseline)).toEqual(["linux"]);
  expect(note).toMatch(/emulated.*lacks samples/);
});

/** The unikernel takes `ms` where Linux takes 100, and one sample of each target in `troubles` has its trouble. */
function troubled(ms, troubles, spec = time) {
  const taken = samples(({ target, pair }) => ({
    values: { time: target === "linux" ? 100 : ms },
    ...(pair === 3 && troubles[target]),
  }));
  return metricsOf([spec], targets, taken)[0];
}

const saturated = { hindrances: { time: "generator" } };

test.each([
  [
    "a win of its own is a lower bound",
    50,
    { unikernel: saturated },
    [{ verdict: "better", bound: "lower" }],
  ],
  ["its own loss is nothing", 200, { unikernel: saturated }, []],
  ["a tie is nothing", 100, { unikernel: saturated }, []],
  ["a win over it is nothing", 50, { linux: saturated }, []],
  ["a loss to it is an upper bound", 200, { linux: saturated }, [{ verdict: "worse", bound: "upper" }]],
  ["and on both there is nothing", 50, { unikernel: saturated, linux: saturated }, []],
])("with a target's generator saturated, %s", (_, ms, troubles, comparisons) => {
  const metric = troubled(ms, troubles);
  expect(metric).toMatchObject({ comparisons, note: expect.stringMatching(/saturated.*more idle cores/) });
  expect(Object.keys(metric.hindered)).toEqual(Object.keys(troubles));
});

test.each(targets)(
  "a disturbed sample of %s voids the times of that part, and no size or count",
  (target) => {
    const troubles = { [target]: { disturbed: { boot: false, work: true } } };
    expect(troubled(50, troubles)).toMatchObject({
      comparisons: [],
      hindered: { [target]: "contention" },
      note: expect.stringContaining("idle machine"),
    });
    for (const other of [{ isOfBoot: true }, { unit: "B" }, { unit: "instructions" }])
      expect(troubled(50, troubles, { ...time, ...other }).comparisons).toMatchObject([
        { verdict: "better" },
      ]);
  },
);

test.each([
  ["linux", false, 0],
  ["linux", true, 1],
  ["base", false, 1],
])("other answers on %s, with allowDifference %s, leave %i verdicts", (baseline, isAllowed, count) => {
  const both = ["unikernel", baseline];
  const taken = schedule(both, 6).map((raw) => ({
    raw,
    values: { time: 100 },
    answers: [{ of: "reply", text: raw.target, bytes: 5, digest: raw.target }],
  }));
  const differences = differencesOf(both, taken, isAllowed);
  expect(differences).toMatchObject([{ baseline, allowed: count > 0 }]);
  expect(metricsOf([time], both, taken, { differences })[0].comparisons).toHaveLength(count);
});
