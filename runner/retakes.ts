/**
 * Decides whether a sample that other processes disturbed is taken again. The choice never depends on the
 * sample's value. Once one disturbed sample has to stay, the verdict is lost, and no more time is spent on it.
 */
const MOST_FOR_ONE_SAMPLE = 2;

export class Retakes {
  count = 0;
  #hasGivenUp = false;

  constructor(
    /** For the whole run. */
    private readonly limit: number,
    /** Waits a little for the guest's cores to be idle, and says if they are. */
    private readonly awaitQuiet: () => Promise<boolean>,
  ) {}

  /** `earlier` is how often this sample has been retaken already. */
  async allow(earlier: number): Promise<boolean> {
    this.#hasGivenUp ||=
      earlier >= MOST_FOR_ONE_SAMPLE || this.count >= this.limit || !(await this.awaitQuiet());
    if (!this.#hasGivenUp) this.count++;
    return !this.#hasGivenUp;
  }
}
