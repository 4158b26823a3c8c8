/** Counts a run's steps, and tells how long the rest may take. */
export class Tracker {
  done = 0;
  total: number;
  readonly #startMs = performance.now();

  constructor(total: number) {
    this.total = total;
  }

  /** Where the total was a guess that proves short, one step always remains until `finish`. */
  advance(): void {
    this.done++;
    if (this.done > this.total) this.total = this.done + 1;
  }

  skip(steps: number): void {
    this.total = Math.max(this.done, this.total - steps);
  }

  finish(): void {
    this.total = this.done;
  }

  /** Targets differ in speed, so there is no estimate before `leastDone` steps. */
  secondsLeft(leastDone: number): number | undefined {
    if (this.done < leastDone) return undefined;
    return Math.round((((performance.now() - this.#startMs) / this.done) * (this.total - this.done)) / 1000);
  }
}
