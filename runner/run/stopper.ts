/** The steps by which a run is ended from outside, as under `docker stop`. Each implies those before it. */

export const DEFAULT_GRACE_SECONDS = 10;

export interface Stopping {
  /** On abort, the program gets its stop signal. */
  stop: AbortSignal;
  /** On abort, the program is killed. Its volumes are still left clean. */
  kill: AbortSignal;
  /** On abort, the hypervisor is killed. */
  signal: AbortSignal;
}

export class Stopper {
  readonly #stop = new AbortController();
  readonly #kill = new AbortController();
  readonly #abandon = new AbortController();
  readonly signals: Stopping = {
    stop: this.#stop.signal,
    kill: this.#kill.signal,
    signal: this.#abandon.signal,
  };

  /** Of several grace periods, the one that ends first counts. */
  stop(graceSeconds: number): void {
    if (graceSeconds === 0) return void this.kill();
    setTimeout(() => this.kill(), graceSeconds * 1000).unref();
    this.#stop.abort();
  }

  kill(): void {
    this.#kill.abort();
    this.#stop.abort();
  }

  abandon(): void {
    this.#abandon.abort();
    this.kill();
  }

  /** Takes the next step, as for each Ctrl-C. */
  escalate(graceSeconds: number): void {
    if (this.signals.kill.aborted) this.abandon();
    else if (this.signals.stop.aborted) this.kill();
    else this.stop(graceSeconds);
  }
}
