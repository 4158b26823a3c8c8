/**
 * Makes a counted guest and its load take turns, so that the guest does the same work however fast or busy the host is.
 *
 * The guest runs for a million instructions, or until it is about to go idle, and is held there with its clock stopped.
 * The load and the companions then run until all of them sleep. Their frames are delivered together, and the guest goes
 * on. So the guest never sees how long they took: it takes no timer interrupt for that time, and finds the same requests
 * waiting in every boot. If they sent nothing, it is waiting for a timer of its own, and goes idle as usual.
 */
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Child } from "../../host/child.ts";
import { familyOf, isAsleep, processorMs } from "../../host/usage.ts";
import type { Monitor } from "../hypervisors/monitor.ts";
import type { Counter } from "./counter.ts";
import { DELIVERY_MICROSECONDS, deliverFrames, setDeliveryInterval } from "./frames.ts";

export interface CountedQemu {
  pid: number;
  monitor: Monitor;
  counter: Counter;
  /** The plugin's socket. */
  turns: Duplex;
}

/** A guest that is idle ends no turn, and gets its frames after this long. It must be well over a turn. */
const IDLE_DELIVERY_MICROSECONDS = 10_000;
/** A load that polls never sleeps. It is waited for this long, so many times in a row, and then no more. */
const PATIENCE = { ms: 1000, turns: 3 };
/** About what a turn takes on a quiet host. */
const TURN_MS = 1;

export class LockStep {
  readonly #qemu: CountedQemu;
  readonly #servicePids: number[];
  /** Those of the commands that are running. */
  readonly #loadPids = new Set<number>();
  /** Theirs, the services' and their descendants', when last seen. */
  #others: number[] = [];
  /** Turns are taken one after another. This is the last. */
  #turn = Promise.resolve();
  #isOn = false;
  #turnsOutOfPatience = 0;
  #overheadMs = 0;

  constructor(qemu: CountedQemu, servicePids: number[]) {
    this.#qemu = qemu;
    this.#servicePids = servicePids;
    // One thread runs every vCPU, so one turn ends at a time.
    qemu.turns.on("data", () => this.#queueTurn(() => void qemu.turns.write("\n")));
  }

  /** The time so far for which the guest was held, less what it would have had to wait on any host. */
  overheadMs(): number {
    return this.#servicePids.flatMap(familyOf).reduce((ms, pid) => ms - processorMs(pid), this.#overheadMs);
  }

  /** `start` starts a command, tells of its process, and resolves when that has ended. */
  async run<T>(start: (onStart: (child: Child) => void) => Promise<T>): Promise<T> {
    const { monitor } = this.#qemu;
    const onStart = ({ pid, exited }: Child): void => {
      this.#loadPids.add(pid);
      void exited.then(() => this.#loadPids.delete(pid));
    };
    if (this.#isOn) return start(onStart);

    this.#isOn = true;
    this.#turnsOutOfPatience = 0;
    // The guest is idle already, so only a pause can stop its clock while the command starts.
    await monitor.pause();
    await this.#hold(true);
    const running = start(onStart);
    this.#queueTurn(() => monitor.resume());
    try {
      return await running;
    } finally {
      await this.#finishTurns();
      this.#isOn = false;
      await this.#hold(false);
    }
  }

  async #hold(isOn: boolean): Promise<void> {
    const { monitor, counter } = this.#qemu;
    await setDeliveryInterval(monitor, isOn ? IDLE_DELIVERY_MICROSECONDS : DELIVERY_MICROSECONDS);
    // Its file is closed if the guest has ended, and the command's own outcome reports that.
    await counter.takeTurns(isOn).catch(() => {});
    if (!isOn) await deliverFrames(monitor);
  }

  #queueTurn(resumeGuest: () => Promise<void> | void): void {
    this.#turn = this.#turn.then(async () => {
      const startMs = performance.now();
      if (this.#isOn) await this.#awaitOthers();
      // A paused guest's device takes no frames. QEMU keeps them, and hands them over as it resumes.
      await deliverFrames(this.#qemu.monitor);
      await resumeGuest();
      this.#overheadMs += performance.now() - startMs - TURN_MS;
    });
  }

  /**
   * It looks twice, since a thread may wake another that has been looked at, and then sleep before its own look. The
   * second look finds new processes too. QEMU comes last, as it reads what the others have sent.
   */
  #areAllAsleep(): boolean {
    if (!this.#others.every(isAsleep)) return false;
    this.#others = [...this.#loadPids, ...this.#servicePids].flatMap(familyOf);
    return this.#others.every(isAsleep) && isAsleep(this.#qemu.pid);
  }

  async #awaitOthers(): Promise<void> {
    if (this.#turnsOutOfPatience >= PATIENCE.turns) return;
    const startMs = performance.now();
    while (!this.#areAllAsleep()) {
      const waitedMs = performance.now() - startMs;
      if (waitedMs > PATIENCE.ms) return void this.#turnsOutOfPatience++;
      await sleep(1 + waitedMs / 4);
    }
    this.#turnsOutOfPatience = 0;
  }

  /** Lets the guest deal with the command's last frames, such as those that close its connections. */
  async #finishTurns(): Promise<void> {
    const deadline = performance.now() + PATIENCE.ms;
    for (let isIdle = false; !isIdle && performance.now() < deadline; ) {
      const last = this.#turn;
      await last;
      const wasAsleep = isAsleep(this.#qemu.pid);
      // A guest that is held sleeps too, but then its byte is on the way.
      await sleep(1);
      isIdle = wasAsleep && last === this.#turn;
    }
  }
}
