/** A running guest. Every wait ends when the guest does, and all but `ended` have a deadline. */
import type { Socket } from "node:net";
import { UnikilnError } from "../../core/errors.ts";
import {
  type Child,
  type Command,
  type Exit,
  type Finished,
  type RunOptions,
  runChild,
} from "../../host/child.ts";
import type { Dialer } from "../../host/dialer.ts";
import type { Namespace } from "../../host/namespace.ts";
import { processorMs, residentBytes } from "../../host/usage.ts";
import { FD } from "../hypervisors/hypervisor.ts";
import { Monitor } from "../hypervisors/monitor.ts";
import { type Machine, MIB, NETWORK } from "../machine.ts";
import type { TargetKind } from "../targets/target.ts";
import type { Ending, GuestConsole, Start } from "./console.ts";
import {
  guestCrashed,
  guestFailure,
  guestPaused,
  KVM_REMEDY,
  programEnded,
  throwIfCancelled,
} from "./failures.ts";

export interface GuestParts {
  /** The hypervisor, waiting for a line on its standard input. */
  child: Child;
  command: Command;
  hasMonitor?: boolean;
  console: GuestConsole;
  namespace: Namespace;
  dialer: Dialer | undefined;
  machine: Machine;
  kind?: TargetKind;
  signal: AbortSignal | undefined;
}

const BOOT_TIMEOUT_MS = 1000 * (Number(process.env.UNIKILN_BOOT_SECONDS) || 90);
const CONNECT_TIMEOUT_MS = 10_000;

export class Guest {
  readonly address: string = NETWORK.guest;
  readonly console: GuestConsole;
  readonly machine: Machine;
  readonly kind: TargetKind;
  /** The hypervisor's command, then each that was run beside it. */
  readonly commands: Command[];
  readonly launchedAtMs: number;
  readonly #parts: GuestParts;
  /** Aborts when the program has ended, the hypervisor has gone or the run is cancelled. */
  readonly #stopped = new AbortController();
  /** Set once the hypervisor has gone and all that it said has been read. */
  #exit: Exit | undefined;
  readonly #monitor: Monitor | undefined;
  /** The state in which the hypervisor has paused the guest, if it has. */
  #pausedIn: string | undefined;

  constructor(parts: GuestParts) {
    const { child, console, signal } = parts;
    this.#parts = parts;
    this.console = console;
    this.machine = parts.machine;
    this.kind = parts.kind ?? "guest";
    this.commands = [parts.command];

    console.on("change", () => {
      if (console.ending || this.#exit || signal?.aborted) this.#stopped.abort();
    });
    if (parts.hasMonitor) {
      this.#monitor = new Monitor(child.pipe(FD.monitor), (state) => {
        this.#pausedIn = state;
        void child.kill();
      });
    }
    const reading = [
      console.readRecords(child.pipe(FD.console)),
      console.readLines(child.stdout),
      console.readLines(child.stderr),
    ];
    void child.exited.then(async (exit) => {
      // After a cancellation, an output that nobody reads must not hold up the end.
      if (!signal?.aborted) await Promise.allSettled(reading);
      if (this.kind === "foreign" && exit.exitCode === 0)
        console.ending ??= { atMs: performance.now(), exitCode: 0, signal: 0 };
      this.#exit = exit;
      console.emit("change");
    });
    this.launchedAtMs = performance.now();
    // A foreign guest sends no records. All that is seen of it is its hypervisor's start and end.
    if (this.kind === "foreign") console.start = { atMs: this.launchedAtMs, guestBootMs: 0 };
    child.stdin.end("\n");
  }

  get pid(): number {
    return this.#parts.child.pid;
  }

  get namespace(): Namespace {
    return this.#parts.namespace;
  }

  get stopped(): AbortSignal {
    return this.#stopped.signal;
  }

  /** Waits until `find` has an answer, which is `undefined` if the time runs out. Throws if the guest stops first. */
  async until<T>(find: () => T | undefined, timeoutMs: number): Promise<T | undefined> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      throwIfCancelled(this.#parts.signal);
      const found = find();
      if (found !== undefined) return found;
      this.throwIfStopped();
      if (performance.now() >= deadline) return undefined;
      await this.#change(deadline - performance.now());
    }
  }

  /** Waits for the program's start. */
  started(): Promise<Start> {
    return this.#untilBooted(() => this.console.start);
  }

  /** Waits for the program's end, whatever its status. The time counts from its start. */
  async ended(timeoutSeconds = Number.POSITIVE_INFINITY): Promise<Ending> {
    await this.#untilBooted(() => this.console.start ?? this.console.ending);
    const ending = await this.until(() => this.console.ending, timeoutSeconds * 1000);
    if (ending) return ending;
    const remedy = "If it needs longer, raise the time limit. If it is a server, use the http suite.";
    throw guestFailure(
      this,
      "program_timed_out",
      `The program did not end in ${timeoutSeconds} s. ${remedy}`,
    );
  }

  /** For work that needs the program alive. */
  throwIfStopped(): void {
    throwIfCancelled(this.#parts.signal);
    if (this.console.ending) throw programEnded(this, this.console.ending);
    if (this.#exit) throw this.#pausedIn ? guestPaused(this, this.#pausedIn) : guestCrashed(this, this.#exit);
  }

  /** Returns false if the runner cannot reach this hypervisor's button. Linux heeds it only if booted with `powerButton`. */
  pressPowerButton(): boolean {
    this.#monitor?.pressPowerButton();
    return this.#monitor !== undefined;
  }

  /** Rejects with a plain `Error` if the connection is refused or not made in time. */
  connect(port: number, timeoutMs = CONNECT_TIMEOUT_MS): Promise<Socket> {
    const { dialer } = this.#parts;
    if (!dialer) throw new UnikilnError("internal", "This guest has no network.");
    return dialer.connect(this.address, port, timeoutMs);
  }

  /** Runs a host command in the guest's namespace. Throws, with the reason, if the guest stops meanwhile. */
  async run(
    command: Command,
    options: Omit<RunOptions, "signal"> & { timeoutMs: number },
  ): Promise<Finished> {
    this.commands.push(command);
    const running = runChild(this.#parts.namespace.enter(command), { ...options, signal: this.stopped });
    return running.finally(() => this.throwIfStopped());
  }

  /** The guest's memory that it has ever touched, as the host sees it. */
  touchedMemoryBytes(): number {
    return residentBytes(this.pid, this.machine.memoryMib * MIB);
  }

  /** The metric of that, which neither a program on the host nor a guest of Xen has. */
  memoryValues(): Record<string, number> {
    return this.kind === "hosted" || this.machine.accelerator === "xen"
      ? {}
      : { memory_in_use: this.touchedMemoryBytes() };
  }

  processorMs(): number {
    return processorMs(this.pid);
  }

  async close(): Promise<void> {
    this.#stopped.abort();
    await this.#parts.child.kill();
  }

  async #untilBooted<T>(find: () => T | undefined): Promise<T> {
    const found = await this.until(find, BOOT_TIMEOUT_MS);
    if (found) return found;
    const otherwise =
      this.machine.accelerator === "kvm"
        ? `KVM may not work here. ${KVM_REMEDY}`
        : "this is a fault in Unikiln: please report it.";
    const remedy = `On a very slow machine, raise UNIKILN_BOOT_SECONDS. Otherwise ${otherwise}`;
    throw guestFailure(
      this,
      "guest_crashed",
      `The guest did not boot in ${BOOT_TIMEOUT_MS / 1000} s. ${remedy}`,
    );
  }

  #change(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.console.off("change", wake);
        this.#parts.signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(timeoutMs, BOOT_TIMEOUT_MS));
      this.console.on("change", wake);
      this.#parts.signal?.addEventListener("abort", wake);
    });
  }
}
