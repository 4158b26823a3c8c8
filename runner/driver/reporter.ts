/** Tells whoever waits for a run what it is doing, and how long the rest may take. */
import type { Progress } from "../../core/result.ts";
import { describeTimeLeft } from "../../core/summary.ts";

export interface Listeners {
  /** One line at a time, with no newline. */
  onLog?: (line: string) => void;
  onProgress?: (progress: Progress) => void;
}

export class Reporter {
  /** Gives the headline's samples so far. */
  headline: () => Progress["headline"] = () => undefined;
  #done = 0;
  #total: number;
  #startMs = performance.now();

  constructor(
    private readonly listeners: Listeners,
    readonly facts: Pick<Progress, "suite" | "accelerator"> & { pairs: number },
    private readonly targetCount: number,
  ) {
    this.#total = facts.pairs * targetCount;
  }

  log(line: string): void {
    this.listeners.onLog?.(line);
  }

  /** Announces a boot that gives no sample. */
  discovering(line?: string): void {
    if (this.#done === 0) this.#report("discovering");
    if (line) this.log(line);
  }

  /** Sampling begins, and is to take about so many steps. */
  begin(steps: number): void {
    this.#total = steps;
    this.#startMs = performance.now();
    this.#report("sampling");
  }

  /** Logs a step that is done. Where the total was a guess that proves short, one step remains until `finish`. */
  step(line: string): void {
    this.#done++;
    if (this.#done > this.#total) this.#total = this.#done + 1;
    const left = this.#secondsLeft();
    this.log(left ? `${line} (${describeTimeLeft(left)})` : line);
    this.#report("sampling");
  }

  /** Gives up steps that were planned. */
  skip(steps: number): void {
    this.#total = Math.max(this.#done, this.#total - steps);
  }

  finish(): void {
    if (this.#total === this.#done) return;
    this.#total = this.#done;
    this.#report("sampling");
  }

  /** Targets differ in speed, so there is no estimate until each has had a step. */
  #secondsLeft(): number | undefined {
    if (this.#done < this.targetCount) return undefined;
    const msForEach = (performance.now() - this.#startMs) / this.#done;
    return Math.round((msForEach * (this.#total - this.#done)) / 1000);
  }

  #report(stage: Progress["stage"]): void {
    this.listeners.onProgress?.({
      ...this.facts,
      stage,
      done: this.#done,
      total: this.#total,
      secondsLeft: this.#secondsLeft(),
      headline: this.headline(),
    });
  }
}
