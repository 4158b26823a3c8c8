/**
 * `run --sleep-after`: an idle guest is saved and its hypervisor ended, and whatever next needs the guest wakes it.
 *
 * Only the hypervisor goes. The guest's namespace, companions, volumes and console stay, and so does its `Guest`. No
 * request is lost, since the guest is saved only while no client is connected, and clients that come later are held.
 */
import type { FileHandle } from "node:fs/promises";
import { PassThrough, type Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidConfig } from "../../core/errors.ts";
import { cacheHome } from "../../host/environment.ts";
import { boot, type Rig } from "../boot.ts";
import type { Channel } from "../channel/channel.ts";
import type { Forwarder } from "../forward.ts";
import type { Guest } from "../guest/guest.ts";
import { withOwner } from "../guest/launch.ts";
import type { RunOutcome, Session, SessionOptions } from "../run/session.ts";
import type { Snapshot } from "./file.ts";
import { copyMemory, namelessMemory } from "./memory.ts";
import { onMemoryFile, type Resumable, requireSnapshots } from "./resumable.ts";
import { withHeldVolumes } from "./volumes.ts";

export interface SleepOptions {
  /** How long the guest must have had no client, to be put to sleep. By default it never is. */
  sleepAfterSeconds?: number;
  onSleep?(isAsleep: boolean): void;
}

type Options = SleepOptions & Pick<SessionOptions, "forwards" | "stop" | "target">;

/** The kernel writes to a volume every 5 s. What a sleeping guest still held would be at risk for as long as it slept. */
const WRITE_BACK_SECONDS = 6;
/** Between looks at a guest that has had its time, but is not idle. */
const RETRY_MS = 500;

/** Lies between the channel and one hypervisor after another, and keeps what is sent while there is none. */
class HeldChannel {
  /** How many writes there have been. */
  sent = 0;
  onSend: () => void = () => {};
  readonly #channel: Channel;
  readonly #line = new PassThrough({
    transform: (chunk, _, done) => {
      this.sent++;
      this.onSend();
      done(null, chunk);
    },
  });

  constructor(channel: Channel) {
    this.#channel = channel;
    channel.attach(this.#line);
  }

  get hasCommands(): boolean {
    return this.#channel.hasCommands;
  }

  attach(toGuest: Writable): void {
    this.#line.pipe(toGuest);
  }

  detach(): void {
    this.#line.unpipe();
  }

  receive(bytes: Buffer): void {
    this.#channel.receive(bytes);
  }
}

interface Parts {
  guest: Guest;
  /** With the usual hypervisor. */
  rig: Rig;
  memory: FileHandle;
  ports: Forwarder;
  channel: HeldChannel | undefined;
  options: Options;
  /** Aborts when the run is over. */
  signal: AbortSignal;
}

class Sleeper {
  readonly #parts: Parts;
  readonly #idleMs: number;
  #lastUsedMs = 0;
  #wake: () => void = () => {};

  constructor(parts: Parts) {
    const { rig, ports, channel, options, signal } = parts;
    const least = rig.volumes.some(({ isReadOnly }) => !isReadOnly) ? WRITE_BACK_SECONDS : 0;
    this.#parts = parts;
    this.#idleMs = Math.max(options.sleepAfterSeconds ?? 0, least) * 1000;
    const [wake, noteUse] = [(): void => this.#wake(), (): void => this.#noteUse()];
    ports.on("idle", noteUse).on("datagram", noteUse).on("demand", wake);
    if (channel) channel.onSend = wake;
    options.stop?.addEventListener("abort", wake, { signal });
    signal.addEventListener("abort", wake);
  }

  /** Never resolves. It rejects when the run is over, or if the guest cannot be saved. */
  async alternate(first: Resumable): Promise<never> {
    const { guest, rig, memory, ports, options } = this.#parts;
    // A program that slept in its start-up would refuse the client that woke it.
    const servesTcp = options.forwards?.some(({ protocol }) => protocol !== "udp");
    const findListener = (): unknown => guest.console.reports.find(({ event }) => event === "listen");
    await guest.started();
    if (servesTcp) await guest.until(findListener, Number.POSITIVE_INFINITY);

    for (let state = await this.#sleepWhenIdle(first); ; ) {
      const next = onMemoryFile(rig, memory, { saved: { state }, isWritable: true });
      state = await withOwner(async (own) => {
        await guest.resume(next.rig.hypervisor, own);
        ports.attach(guest);
        options.onSleep?.(false);
        return this.#sleepWhenIdle(next);
      });
    }
  }

  #noteUse(): void {
    this.#lastUsedMs = performance.now();
  }

  #isUnused(): boolean {
    const { ports, channel, options } = this.#parts;
    const hasHadTime = performance.now() - this.#lastUsedMs >= this.#idleMs;
    return hasHadTime && ports.open === 0 && !channel?.hasCommands && !options.stop?.aborted;
  }

  /** Gives the guest's state once it is wanted again. */
  async #sleepWhenIdle({ save }: Resumable): Promise<Uint8Array> {
    const { guest, memory, ports, channel, options, signal } = this.#parts;
    this.#noteUse();
    for (let isIdle = false; !isIdle; ) {
      const leftMs = this.#lastUsedMs + this.#idleMs - performance.now();
      await sleep(leftMs > 0 ? leftMs : RETRY_MS, undefined, { signal });
      // A hypervisor that has been seen idle has read all that was sent to it before.
      const sent = channel?.sent;
      isIdle = this.#isUnused() && (await guest.idle()) && this.#isUnused() && channel?.sent === sent;
    }
    // Nothing may be awaited between that look and these steps, or a client could slip in.
    signal.throwIfAborted();
    guest.throwIfStopped();
    const wanted = new Promise<void>((resolve) => {
      this.#wake = resolve;
    });
    ports.detach();
    channel?.detach();
    options.onSleep?.(true);
    const { state } = await guest.suspend(() => save(guest));
    // The host may take back the pages that are on its disk. A failure here only keeps them in memory.
    memory.datasync().catch(() => {});
    await wanted;
    signal.throwIfAborted();
    return state;
  }
}

/** Throws, with the remedy, unless the guest could sleep and be woken. */
export function requireSleep(rig: Rig, { forwards = [], target = "unikernel" }: Options): void {
  requireSnapshots(rig.hypervisor);
  if (target !== "unikernel" || rig.machine.routed)
    throw invalidConfig("Only a program on the unikernel can sleep. Leave out --sleep-after.");
  if (forwards.length === 0)
    throw invalidConfig("No connection could wake this guest. With --sleep-after, publish a port with -p.");
}

/** Boots the rig's image, or restores `snapshot`, and attends to the guest until its program ends. */
export function runSleeping(
  session: Session,
  usual: Rig,
  options: Options,
  snapshot?: Snapshot,
): Promise<RunOutcome> {
  return withHeldVolumes(usual, (rig) =>
    withOwner(async (own) => {
      const memory = own(await namelessMemory(cacheHome(), rig));
      if (snapshot) await copyMemory(snapshot, memory);
      const first = onMemoryFile(rig, memory, { saved: snapshot?.saved, isWritable: true });
      const bootOptions = session.bootOptions(rig);
      const channel = bootOptions.channel && new HeldChannel(session.channel);
      return boot(first.rig, session.target, { ...bootOptions, channel }, async (guest) => {
        const over = new AbortController();
        const outcome = session.attend(guest, rig);
        const parts = { guest, rig, memory, ports: session.ports, channel, options, signal: over.signal };
        const sleeping = new Sleeper(parts).alternate(first);
        try {
          // A guest that has stopped is the session's to explain.
          const failure = sleeping.catch((error) =>
            guest.stopped.aborted ? outcome : Promise.reject(error),
          );
          return await Promise.race([outcome, failure]);
        } finally {
          over.abort();
          await guest.close();
          await Promise.allSettled([sleeping, outcome]);
        }
      });
    }),
  );
}
