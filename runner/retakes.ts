/**
 * Decides whether a sample that other processes disturbed is taken again. The choice never depends on the
 * sample's value. Once a sample has to stay as it is, that kind of disturbance has cost its verdict, and no more
 * time is spent on it.
 */

/** Others took the guest's cores during the headline metric or during another, or they took the generator's. */
export type Disturbance = "headline" | "other metric" | "generator";

const MOST_FOR_ONE_SAMPLE = 3;

export class Retakes {
  readonly #taken: Disturbance[] = [];
  readonly #givenUp = new Set<Disturbance>();
  #isMachineBusy = false;

  constructor(
    /** For each kind of disturbance, in the whole run. */
    private readonly limit: number,
    /** Waits a little for the guest's cores to be idle, and says if they are. */
    private readonly awaitQuiet: () => Promise<boolean>,
  ) {}

  get count(): number {
    return this.#taken.length;
  }

  /** `earlier` is how often this sample has been retaken already. */
  async allow(disturbances: Disturbance[], earlier: number): Promise<boolean> {
    for (const kind of disturbances) {
      const count = this.#taken.filter((it) => it === kind).length;
      if (earlier >= MOST_FOR_ONE_SAMPLE || count >= this.limit) this.#givenUp.add(kind);
    }
    const reason = disturbances.find((kind) => !this.#givenUp.has(kind));
    if (!reason) return false;
    this.#isMachineBusy ||= !(await this.awaitQuiet());
    if (!this.#isMachineBusy) this.#taken.push(reason);
    return !this.#isMachineBusy;
  }
}
