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
/** A server whose last windows agree this well needs no longer one. A garbage collector keeps them further apart. */
const LEVEL = { windows: 3, share: 0.005, leastInstructions: 50e6 };
/** Otherwise the search ends with the first window of this size. The time is for a server that mostly waits. */
const LARGEST = { instructions: 300e6, idleMs: 1500 };
/** A window within this share of the last one shows a server that has warmed up. */
const WARM_SHARE = 0.05;

/** Doubles the window until it is long enough. `spend` takes the next window of so many batches from a fresh server. */
export async function findSize(spend: (batches: number) => Promise<Spent>): Promise<Size> {
  const costs: number[] = [];
  for (let window = FIRST_WINDOW; ; window *= 2) {
    const { instructions, operations, idleMs } = await spend(window);
    const cost = instructions / operations;
    const agreeing = (share: number): number =>
      costs.length - 1 - costs.findLastIndex((it) => Math.abs(it / cost - 1) > share);
    costs.push(cost);
    const isLevel = instructions >= LEVEL.leastInstructions && agreeing(LEVEL.share) >= LEVEL.windows;
    if (!isLevel && instructions < LARGEST.instructions && idleMs < LARGEST.idleMs) continue;
    // The load before a window adds up to about as much as that window. It is taken for the first warm one of the last three.
    const warm = Math.min(agreeing(WARM_SHARE), LEVEL.windows);
    return { warmUp: window / 2 ** (warm - 1), window, isSteady: warm > 1 || costs.length === 1 };
  }
}
