/**
 * The part of a run that does not depend on how its guest came to be: the published ports, the program's input, what
 * it can reach, and stopping it.
 */
import { constants } from "node:os";
import type { Readable } from "node:stream";
import type { TargetName } from "../../core/config.ts";
import { invalidConfig } from "../../core/errors.ts";
import type { HealthCheck } from "../../core/image.ts";
import type { BootOptions, Rig } from "../boot.ts";
import { Channel } from "../channel/channel.ts";
import type { OpenLine } from "../channel/frames.ts";
import { Job, type JobRequest, type TerminalSize } from "../channel/job.ts";
import { describeChildCrash } from "../crash/describe.ts";
import type { Examined } from "../crash/dumps.ts";
import { type Forward, Forwarder } from "../forward.ts";
import type { Outputs } from "../guest/console.ts";
import { needsExplaining, programEnded } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import type { Report } from "../guest/records.ts";
import { TARGETS } from "../targets/index.ts";
import { furnishNetwork, type Reach } from "./network.ts";
import { agentObstacle, fitsAgent, type Shape } from "./shape.ts";
import type { Stopping } from "./stopper.ts";

/** A guest whose program has started. */
export interface Running {
  /** Aborts when the program has ended. */
  stopped: AbortSignal;
  healthCheck?: HealthCheck;
  /** The way in, or in a sentence why there is none. */
  inside: Inside | string;
}

export interface Inside {
  program: Job;
  open: OpenLine;
  /** Fills in the program's user, folder and variables. */
  complete(request: JobRequest): JobRequest;
}

/** With no way to pass on `stop` or `kill`, the guest is ended, and the run rejects with the code `cancelled`. */
export interface SessionOptions
  extends Outputs,
    Shape,
    Partial<Stopping>,
    Pick<BootOptions, "trace" | "core"> {
  /** By default, `unikernel`. */
  target?: TargetName;
  forwards?: Forward[];
  /** Without it, a connection to anywhere else is never answered. */
  reach?: Reach;
  /** The program's standard input. It needs `wantsAgent`, as `terminal` does. */
  stdin?: Readable;
  terminal?: TerminalSize;
  /** Variables that are no secret, for a program whose image does not set them. */
  defaults?: Record<string, string>;
  /** How long the program may run. By default, for ever. */
  timeoutSeconds?: number;
  onStart?(running: Running): void;
  /** Is told what the user should know, in sentences. */
  onNote?(sentence: string): void;
}

export interface RunOutcome {
  /** As a shell gives it: the exit code, or 128 + N for signal N. */
  status: number;
  /** Why the program failed, if it did and there is more to say than its status. */
  reason?: string;
  /** The last crash of one of its processes. */
  crash?: Examined;
  reports: Report[];
  /** The end of everything that the guest printed. */
  console: string;
}

/** How long a guest has to end once its program is killed. Volumes may have much to write. */
const KILL_WAIT_MS = { plain: 5000, withVolumes: 60_000 };

export class Session {
  readonly ports = new Forwarder();
  readonly channel = new Channel();
  readonly target: TargetName;
  /** For the rig. */
  readonly signal: AbortSignal;
  readonly #options: SessionOptions;
  readonly #cut = new AbortController();
  /** While a program runs. Each returns false if it cannot be done. */
  #ending: { ask(): boolean; kill(): boolean } | undefined;
  #killWait: NodeJS.Timeout | undefined;

  constructor(options: SessionOptions) {
    this.#options = options;
    this.target = options.target ?? "unikernel";
    this.signal = AbortSignal.any([this.#cut.signal, ...(options.signal ? [options.signal] : [])]);
    if (options.stop?.aborted) this.#cut.abort();
    options.stop?.addEventListener("abort", this.#onStop);
    options.kill?.addEventListener("abort", this.#onKill);
  }

  readonly #onStop = (): void => {
    if (!this.#options.kill?.aborted && !this.#ending?.ask()) this.#onKill();
  };

  readonly #onKill = (): void => {
    if (!this.#ending?.kill()) this.#cut.abort();
  };

  /** Checks the request against the rig, and publishes the ports. Call it once, before the first boot. */
  async open(rig: Rig): Promise<void> {
    const { forwards = [], reach, terminal } = this.#options;
    if (!rig.machine.networked && (forwards.length > 0 || reach?.egress || reach?.hostPorts?.length)) {
      const remedy = `Build it with the network, or ${forwards.length > 0 ? "forward no port" : "give it no way out"}.`;
      throw invalidConfig(`This image was built without a network. ${remedy}`);
    }
    const obstacle = terminal && this.#obstacle(rig);
    if (obstacle) throw invalidConfig(`The program cannot have a terminal. ${obstacle}`);
    for (const forward of forwards) await this.ports.listen(forward);
  }

  bootOptions(rig: Rig): BootOptions {
    const { stdout, stderr, onLog, onReport, onNote, trace, stop, stdin, terminal, reach, args, defaults } =
      this.#options;
    const note = (sentence: string): void => onNote?.(rig.secrets.redact(sentence));
    return {
      ...{ stdout, stderr, onLog, onReport, trace, powerButton: stop !== undefined },
      // The rig's manifest then differs from the one in the image's file.
      ...((args?.length || this.#options.gdbPort !== undefined) && { manifest: () => ({}) }),
      core: this.#options.core,
      onChildCrash: onNote && ((crash) => describeChildCrash(crash).forEach(note)),
      variables: defaults && { ...defaults, ...rig.image.manifest.env },
      ...(reach && !rig.machine.routed && { furnish: (place) => furnishNetwork(place, reach, note) }),
      ...(!this.#obstacle(rig) && {
        agent: { input: terminal ?? (stdin ? "pipe" : "none") },
        channel: this.channel,
      }),
    };
  }

  /** Resolves whatever the program's status. Rejects if the guest crashes or the time runs out. */
  async attend(guest: Guest, rig: Rig): Promise<RunOutcome> {
    const onChange = (): void => {
      if (!guest.console.start) return;
      guest.console.off("change", onChange);
      this.#onStart(guest, rig);
    };
    guest.console.on("change", onChange);
    onChange();
    try {
      const ending = await guest.ended(this.#options.timeoutSeconds);
      // Its last replies may still be on their way.
      await this.ports.drain(this.signal);
      // That unpacks the image, so it is skipped where nobody would hear of the crash.
      const hasFailed = ending.signal !== 0 || ending.exitCode !== 0;
      if (hasFailed || this.#options.onNote || this.#options.core) await guest.console.examineCrash();
      const { reports, crash } = guest.console;
      return {
        status: ending.signal === 0 ? ending.exitCode : 128 + ending.signal,
        reason: needsExplaining(guest.console, ending) ? programEnded(guest, ending).message : undefined,
        crash,
        reports,
        console: guest.console.text(),
      };
    } finally {
      this.#ending = undefined;
      this.channel.detach();
      this.ports.detach();
    }
  }

  async close(): Promise<void> {
    clearTimeout(this.#killWait);
    this.#options.stop?.removeEventListener("abort", this.#onStop);
    this.#options.kill?.removeEventListener("abort", this.#onKill);
    await this.ports.close();
  }

  #obstacle(rig: Rig): string | undefined {
    if (!this.#options.wantsAgent) return "The guest was started with no agent. Leave out --as-built.";
    const unfit = fitsAgent(rig, this.target) ? undefined : "Its kernel can have no agent.";
    return agentObstacle(rig, this.target) ?? unfit;
  }

  #onStart(guest: Guest, rig: Rig): void {
    const inside = this.#obstacle(rig) ?? this.#enter(guest, rig);
    const hasButton = TARGETS[this.target].hasPowerButton?.(rig.image) ?? false;
    this.#ending = {
      ask: () => hasButton && guest.pressPowerButton(),
      kill: () => {
        if (typeof inside === "string") return false;
        inside.program.signal(constants.signals.SIGKILL);
        const waitMs = rig.volumes.length > 0 ? KILL_WAIT_MS.withVolumes : KILL_WAIT_MS.plain;
        this.#killWait ??= setTimeout(() => this.#cut.abort(), waitMs);
        return true;
      },
    };
    this.ports.attach(guest);
    this.#feed(inside);
    this.#options.onStart?.({ stopped: guest.stopped, healthCheck: rig.image.manifest.healthCheck, inside });
  }

  #enter(guest: Guest, rig: Rig): Inside {
    const { workdir, uid, gid, groups } = rig.image.manifest;
    return {
      program: new Job(this.channel.openProgram),
      open: this.channel.open,
      complete: (request) => ({
        workdir,
        uid,
        gid,
        groups,
        ...request,
        env: { ...guest.env, ...request.env },
      }),
    };
  }

  #feed(inside: Inside | string): void {
    const { stdin, onNote } = this.#options;
    if (!stdin) return;
    if (typeof inside === "string") {
      stdin.once(
        "data",
        () => stdin.pause() && onNote?.(`Standard input does not reach the program. ${inside}`),
      );
      return;
    }
    const { input, ended } = inside.program;
    stdin.pipe(input);
    void ended.then(() => stdin.unpipe(input));
  }
}

export async function withSession<T>(
  options: SessionOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const session = new Session(options);
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}
