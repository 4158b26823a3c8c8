/**
 * Finds how much load a count needs, from one boot that gives no sample. The rule looks only at counts, so a slow or
 * busy host gets the same answer. Sizes are in batches of the load's operations.
 */

export interface Size {
  warmUp: number;
  window: number;
  isSteady: boolean;
}

/** What a window of load took. */
export interface Spent {
  instructions: number;
  operations: number;
  /** The time in which the guest neither ran nor waited for a core. */
  idleMs: number;
}

const FIRST_WINDOW = 4;
/** So many windows in a row must agree. Two may do so by chance while a JIT compiler is still at work. */
const IN_A_ROW = 3;
/** Windows that agree this well need be no longer than this. */
const LEVEL = { share: 0.005, instructions: 50e6 };
/** A server with a garbage collector agrees only this well, and needs a window that holds several of its cycles. */
const WARM = { share: 0.05, instructions: 300e6 };
/** The search ends with the first window of this size, whatever it shows. The time is for a server that mostly waits. */
const LIMIT = { instructions: 1500e6, idleMs: 1500 };

/** How many of the last costs lie within that share of the very last. */
function agreeing(costs: number[], share: number): number {
  const last = costs.at(-1) ?? 0;
  return costs.length - 1 - costs.findLastIndex((cost) => Math.abs(cost / last - 1) > share);
}

/** Doubles the window until the cost of an operation settles, or it would pass `most`. `spend` takes the next one. */
export async function findSize(
  spend: (batches: number) => Promise<Spent>,
  most = Number.POSITIVE_INFINITY,
): Promise<Size> {
  const costs: number[] = [];
  for (let batches = FIRST_WINDOW; ; batches *= 2) {
    const { instructions, operations, idleMs } = await spend(batches);
    costs.push(instructions / operations);
    const settled = [LEVEL, WARM].find(
      (rule) => agreeing(costs, rule.share) >= IN_A_ROW && instructions >= rule.instructions,
    );
    const isAtLimit = instructions >= LIMIT.instructions || idleMs >= LIMIT.idleMs || 2 * batches > most;
    if (!settled && !isAtLimit) continue;

    const enough = (settled ?? WARM).instructions;
    const halvings = Math.max(0, Math.floor(Math.log2(instructions / enough)));
    // The load before a window adds up to about as much as that window, so the first warm one gives the warm-up.
    const warm = Math.min(agreeing(costs, WARM.share), IN_A_ROW);
    return {
      warmUp: batches / 2 ** (warm - 1),
      window: Math.max(FIRST_WINDOW, batches / 2 ** halvings),
      isSteady: warm > 1 || costs.length === 1,
    };
  }
}
