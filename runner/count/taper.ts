/**
 * The mean cost of an operation, for a server that does some of its work in rare lumps, as a garbage collector does.
 *
 * A plain mean jumps by a whole lump according to which side of the window's edge that falls on. So the edges are tapered:
 * a turn's weight rises from 0 to 1 over the first quarter of the window, and falls again over the last. That is the same as
 * the mean of all windows of three quarters of the length.
 */

/** Totals at the end of a turn. */
export interface Reading {
  instructions: number;
  program: number;
  /** Those that the load has completed. */
  operations: number;
}

const RAMP = 0.25;
const FIELDS = ["instructions", "program", "operations"] as const;

/**
 * The share of each total that lies in the tapered window. `readings` cover one whole load. Its first and last `batch`
 * operations have no weight, which leaves out the opening and closing of its connections.
 */
export function taperedShares(readings: Reading[], batch: number): Reading {
  const [first, last] = [readings[0], readings.at(-1)];
  const shares = { instructions: 0, program: 0, operations: 0 };
  if (!first || !last) return shares;
  for (const [index, after] of readings.entries()) {
    const before = readings[index - 1] ?? after;
    const position = ((before.operations + after.operations) / 2 - batch) / (last.operations - 2 * batch);
    const weight = Math.max(0, Math.min(1, position / RAMP, (1 - position) / RAMP));
    for (const field of FIELDS)
      shares[field] += (weight * (after[field] - before[field])) / (last[field] - first[field]);
  }
  return shares;
}
