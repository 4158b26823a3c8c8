import { expect, test } from "vitest";
import { describeProfile } from "./profile-text.ts";
import type { Metric } from "./result.ts";
import { describeSplit, KERNEL_METRIC, PROGRAM_METRIC, splitOf } from "./split.ts";

type Parts = Record<string, [program: number, kernel: number]>;

/** The kernel's part grows by a hundredth with each pair. */
function resultOf(parts: Parts, pairs = 6): { targets: string[]; metrics: Metric[] } {
  const metric = (name: string, valueAt: (part: Parts[string], pair: number) => number): Metric => ({
    name,
    label: name,
    unit: "instructions",
    better: "lower",
    comparisons: [],
    samples: Object.fromEntries(
      Object.entries(parts).map(([target, part]) => [
        target,
        Array.from({ length: pairs }, (_, pair) => valueAt(part, pair)),
      ]),
    ),
  });
  return {
    targets: Object.keys(parts),
    metrics: [
      metric(PROGRAM_METRIC, ([program]) => program),
      metric(KERNEL_METRIC, ([, kernel], pair) => kernel * (1 + (pair - (pairs - 1) / 2) / 100)),
    ],
  };
}

function describe(parts: Parts, pairs?: number): string | undefined {
  const split = splitOf(resultOf(parts, pairs));
  return split && describeSplit(split);
}

test("the split says what a kernel of no instructions would gain over each target", () => {
  expect(describe({ unikernel: [1000, 500], linux: [1000, 3000] })).toBe(
    "The kernel executes 33% of the instructions on the unikernel and 75% on Linux. With no kernel at all, the speed-up in instructions would be 4.0× over Linux (3.9× to 4.1×) and 1.50× over the unikernel (1.49× to 1.51×). No kernel can gain more.",
  );
});

test("both gains are against the lesser of the program's counts, and one pair gives no interval", () => {
  expect(describe({ unikernel: [1100, 100], linux: [1000, 2000] }, 1)).toContain(
    "would be 3.0× over Linux and 1.20× over the unikernel.",
  );
});

test("a base build is another program, and sets no floor", () => {
  const split = splitOf(resultOf({ unikernel: [2000, 1000], base: [500, 1000] }));
  expect(split?.sides.map(({ program }) => program)).toEqual([2000, 500]);
  expect(split?.ceilings).toMatchObject([{ target: "unikernel", speedup: expect.closeTo(1.5) }]);
});

test("a result with no count, or only part of its samples, has no split", () => {
  const result = resultOf({ unikernel: [1000, 500] });
  expect(splitOf({ ...result, metrics: [] })).toBeUndefined();
  expect(splitOf({ ...result, partial: true })).toBeUndefined();
});

test("a profile of time gives the gain in busy time, with its sampling error", () => {
  const counts = { main: 400, "main;kernel: write;kernel: tcp_sendmsg": 600, "kernel: idle": 1000 };
  const stacks = Object.entries(counts).map(([stack, count]) => ({ stack, count }));
  expect(describeProfile({ stacks, counts: {} })).toBe(
    "The program took 20.0% of the time and the kernel 30.0%, and 50.0% was idle. With no kernel at all, its busy time would be about 2.5× shorter (2.3× to 2.7×).",
  );
});
