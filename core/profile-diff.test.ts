import { expect, test } from "vitest";
import { diffProfiles, diffStacks } from "./profile-diff.ts";
import { changed, gated } from "./test/gated.ts";

const stacksOf = (counts: Record<string, number>) =>
  Object.entries(counts).map(([stack, count]) => ({ stack, count }));
const BASE = stacksOf({ "main;parse;copy": 3000, "main;reply;copy": 1000, "main;kernel: write": 6000 });

test("only the function that does more has grown, although every share has changed", () => {
  // Half as many samples, of 25% more work.
  const stacks = stacksOf({ "main;parse;copy": 1200, "main;reply;copy": 1400, "main;kernel: write": 2400 });
  const { root, grown } = diffStacks(stacks, BASE, 1.25);
  expect(grown).toEqual([{ name: "copy", caller: "reply", growthPercent: expect.closeTo(25) }]);
  const callees = [...(root.callees.get("main")?.callees.values() ?? [])];
  expect(callees.map((it) => [it.name, Math.round(it.growthPercent ?? Number.NaN)])).toEqual([
    ["parse", 0],
    ["reply", 25],
    ["kernel: write", 0],
  ]);
});

test("a growth that chance could explain is not named", () => {
  const stacks = stacksOf({
    "main;parse;copy": 30,
    "main;reply;copy": 14,
    "main;kernel: write": 56,
    "main;new": 1,
  });
  expect(diffStacks(stacks, BASE, 1.03).grown).toEqual([]);
});

test("idling explains lost time, but not a higher count", () => {
  const profiles = {
    profile: { stacks: [...BASE, ...stacksOf({ "main;added": 300, "kernel: idle": 9700 })], counts: {} },
    baseProfile: { stacks: BASE, counts: {} },
  };
  const grown = (...metrics: Parameters<typeof gated>[0]) =>
    diffProfiles({ ...gated(metrics), ...profiles })?.grown.map((it) => [
      it.name,
      Math.round(it.growthPercent),
    ]);
  expect(grown(changed("instructions", 1.03))).toEqual([["added", 3]]);
  expect(grown(changed("requests_per_second", 0.5))).toEqual([
    ["kernel: idle", 97],
    ["added", 3],
  ]);
});
