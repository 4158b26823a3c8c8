import { expect, test } from "vitest";
import { taperedShares } from "./taper.ts";

const [BATCH, OPERATIONS] = [30, 7680];

/** The cost of an operation, where the first so many have cost `totalOf` that many. */
function meanOf(totalOf: (operations: number) => number): number {
  const readings = Array.from({ length: OPERATIONS / 10 + 1 }, (_, turn) => {
    const instructions = totalOf(10 * turn);
    return { instructions, program: instructions / 2, operations: 10 * turn };
  });
  const shares = taperedShares(readings, BATCH);
  expect(shares.program).toBeCloseTo(shares.instructions);
  return ((totalOf(OPERATIONS) - totalOf(0)) * shares.instructions) / (OPERATIONS * shares.operations);
}

test("what a load costs at its start and its end is left out", () => {
  const once = (done) => (done > 0 ? 3e6 : 0) + (done === OPERATIONS ? 2e6 : 0);
  expect(meanOf((done) => 9e8 + 50_000 * done + once(done))).toBeCloseTo(50_000);
});

test("collections are charged in full, wherever they fall", () => {
  // A plain mean has three or four of them, and so varies by 0.7%.
  const [period, lump] = [2400, 2.6e6];
  for (let phase = 0; phase < period; phase += 50) {
    const mean = meanOf((done) => 50_000 * done + lump * Math.floor((done + phase) / period));
    expect(Math.abs(mean / (50_000 + lump / period) - 1)).toBeLessThan(0.002);
  }
});
