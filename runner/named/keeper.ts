/** The process that runs a named guest keeps its state and its log, checks its health, and answers on its socket. */
import type { Writable } from "node:stream";
import type { Closable } from "../companions/service.ts";
import { watchHealth } from "../run/health.ts";
import type { Running } from "../run/session.ts";
import type { Stopper } from "../run/stopper.ts";
import { serveControls } from "./control.ts";
import { LogWriter } from "./log.ts";
import type { GuestState, NamedGuest } from "./store.ts";

export class Keeper {
  readonly stdout: Writable;
  readonly stderr: Writable;
  /** Standard error, with no echo. */
  readonly logOnly: Writable;
  /** Whether a program has ever started under it. */
  hasStarted = false;
  readonly #guest: NamedGuest;
  #state: GuestState = { phase: "starting", since: "", restarts: 0, pid: process.pid };
  #running: Running | undefined;
  #controls: Closable | undefined;
  /** A health check must not wake the guest. */
  #awake: Promise<void> = Promise.resolve();
  #onWake: () => void = () => {};

  /** The guest must have been claimed. What is logged goes to `echo` too. */
  constructor(guest: NamedGuest, echo: { stdout?: Writable; stderr?: Writable }) {
    const log = new LogWriter(guest);
    this.#guest = guest;
    this.stdout = log.stream("stdout", echo.stdout);
    this.stderr = log.stream("stderr", echo.stderr);
    this.logOnly = log.stream("stderr");
    this.#enter("starting");
  }

  async listen(stopper: Stopper): Promise<void> {
    this.#controls = await serveControls(this.#guest, {
      stop: (seconds) => stopper.stop(seconds),
      inside: () =>
        this.#running?.stopped.aborted === false
          ? this.#running.inside
          : "Its program is not running yet. Try again.",
    });
  }

  onStart(running: Running): void {
    const { healthCheck, inside, stopped } = running;
    [this.#running, this.hasStarted] = [running, true];
    this.#awake = Promise.resolve();
    this.#enter("running");
    if (healthCheck && typeof inside !== "string")
      void watchHealth(
        healthCheck,
        inside,
        stopped,
        (health) => this.#change({ health }),
        () => this.#awake,
      );
  }

  onSleep(isAsleep: boolean): void {
    this.#change({ isAsleep });
    if (!isAsleep) return void this.#onWake();
    this.#awake = new Promise((resolve) => {
      this.#onWake = resolve;
    });
  }

  onRestart(exitStatus: number, restarts: number): void {
    this.#enter("restarting", { exitStatus, restarts });
  }

  async close(exitStatus: number): Promise<void> {
    this.#enter("exited", { exitStatus, pid: undefined });
    await this.#controls?.close();
  }

  #enter(phase: GuestState["phase"], more: Partial<GuestState> = {}): void {
    this.#change({ phase, since: new Date().toISOString(), health: undefined, isAsleep: undefined, ...more });
  }

  /** A full disk leaves `ps` out of date, and does not stop the program. */
  #change(changes: Partial<GuestState>): void {
    const old = JSON.stringify(this.#state);
    this.#state = { ...this.#state, ...changes };
    try {
      if (JSON.stringify(this.#state) !== old) this.#guest.record(this.#state);
    } catch {}
  }
}
