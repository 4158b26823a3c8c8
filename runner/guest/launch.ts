/** Starts the process that a target has prepared, with the services beside it, and ends all that it started. */
import type { FileHandle } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import {
  type ChildOptions,
  type Command,
  drain,
  FIRST_EXTRA_FD,
  firstOutput,
  startChild,
} from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import { Dialer } from "../../host/dialer.ts";
import type { Namespace } from "../../host/namespace.ts";
import { SANDBOX_ENV } from "../../host/sandbox.ts";
import { nameService } from "../companions/names.ts";
import { type Closable, type Service, startService } from "../companions/service.ts";
import { FD, type Hypervisor, type Own, type Plan } from "../hypervisors/hypervisor.ts";
import type { Machine } from "../machine.ts";
import type { Boot, Target } from "../targets/target.ts";
import type { Attached } from "../volumes/attach.ts";
import { GuestConsole, type Outputs } from "./console.ts";
import { throwIfCancelled } from "./failures.ts";
import { Guest, type HypervisorProcess } from "./guest.ts";
import { Secrets } from "./secrets.ts";

/** What a target is given to launch. */
export interface Site {
  hypervisor: Hypervisor;
  machine: Machine;
  boot: Boot;
  /** The disk, and the kernel unless `boot` names one. */
  image?: FileHandle;
  /** Readies the volumes of this boot, and holds them until it ends. */
  attachVolumes?(own: Own): Promise<Attached[]>;
  /** Whether the guest is to wait for the runner at its program's start and end. */
  holds?: boolean;
  /** That of a guest which is being woken. By default it gets a new one. */
  namespace?: Namespace;
}

/** A guest's child process, ready to start. */
export interface Process extends Plan {
  /** The command behind {@link GATE}, and in its sandbox. */
  wrapped: Command;
  /** From where the guest can be reached. */
  namespace: Namespace;
  /** What it needs beside it, apart from the run's companions. */
  services?: Service[];
}

/** A guest's network namespace, before the guest starts. */
export interface Place {
  namespace: Namespace;
  dialer: Dialer;
  /** Their host names. */
  companions: string[];
  own: Own;
}

export interface LaunchOptions extends Site, Outputs {
  target: Target;
  /** The host's processors to keep the hypervisor on. */
  cpus?: number[];
  /** By host name, and the processors for them. */
  companions?: Record<string, Service>;
  serviceCpus?: number[];
  /** Readies the namespace, and gives the services for it. By default only the companions' names are served. */
  furnish?(place: Place): Promise<Service[]>;
  /** The variables that the program gets. */
  env?: Record<string, string>;
  secrets?: Secrets;
  signal?: AbortSignal;
}

const SANDBOX_TIMEOUT_MS = 30_000;

/** Holds the hypervisor back until its sandbox is ready, so that making the sandbox is not timed. */
export const GATE: Command = ["/bin/sh", "-c", 'echo && read -r _ && exec "$@" </dev/null', "sh"];

export function launch<T>(options: LaunchOptions, work: (guest: Guest) => Promise<T>): Promise<T> {
  return withOwner(async (own) => work(await start(options, own)));
}

/** What `work` gives to `own` is closed when it ends, the latest first. */
export async function withOwner<T>(work: (own: Own) => Promise<T>): Promise<T> {
  const opened: Closable[] = [];
  const own = <R extends Closable>(resource: R): R => {
    opened.unshift(resource);
    return resource;
  };
  try {
    return await work(own);
  } finally {
    for (const resource of opened) await resource.close();
  }
}

/** Gives their process ids. */
async function startServices(
  options: LaunchOptions,
  { namespace, services = [] }: Process,
  dialer: Dialer | undefined,
  own: Own,
): Promise<number[]> {
  const { companions = {}, serviceCpus: cpus, signal } = options;
  const hosts = Object.keys(companions);
  const furnished = dialer && (await options.furnish?.({ namespace, dialer, companions: hosts, own }));
  const names = furnished ?? (hosts.length > 0 ? [await nameService(namespace, hosts)] : []);
  const pids = [];
  for (const service of [...Object.values(companions), ...names, ...services])
    pids.push(own(await startService(service, namespace, { cpus, signal })).pid);
  return pids;
}

function descriptorsOf({
  files,
  hasMonitor,
  counter,
  consolePipe,
  sockets: more = [],
}: Plan): ChildOptions["extra"] {
  const sockets: number[] = [
    FD.console,
    ...(hasMonitor ? [FD.control] : []),
    ...(counter ? [FD.turns] : []),
    ...more,
  ];
  const last = Math.max(...sockets, ...Object.keys(files).map(Number));
  return Array.from({ length: last - FIRST_EXTRA_FD + 1 }, (_, index) => {
    const fd = FIRST_EXTRA_FD + index;
    if (fd === FD.console && consolePipe) return consolePipe.fd;
    return sockets.includes(fd) ? "pipe" : (files[fd]?.fd ?? "ignore");
  });
}

async function startProcess(options: LaunchOptions, prepared: Process, own: Own): Promise<HypervisorProcess> {
  const { wrapped, hasMonitor, onLaunch, consolePipe } = prepared;
  const { signal } = options;
  const child = startChild(pinned(wrapped, options.cpus), {
    env: SANDBOX_ENV,
    stdin: "pipe",
    extra: descriptorsOf(prepared),
    signal,
  });
  own({ close: () => child.kill() });

  const errors = drain(child.stderr, 4096);
  if (!(await firstOutput(child, SANDBOX_TIMEOUT_MS))) {
    throwIfCancelled(signal);
    const remedy = "Run `unikiln doctor`.";
    throw new UnikilnError(
      "missing_tool",
      `The guest's sandbox cannot be made (${(await errors).trim()}). ${remedy}`,
    );
  }
  options.channel?.attach(child.pipe(FD.console));
  return { child, hasMonitor, onLaunch, records: consolePipe?.read(child.exited) ?? child.pipe(FD.console) };
}

async function start(options: LaunchOptions, own: Own): Promise<Guest> {
  const { target, hypervisor, machine, holds, env, signal } = options;
  throwIfCancelled(signal);
  const prepared = await target.launch(options, own);
  const { command, counter, namespace } = prepared;
  const dialer = machine.networked ? own(await Dialer.start(namespace)) : undefined;
  const servicePids = await startServices(options, prepared, dialer, own);
  const process = await startProcess(options, prepared, own);
  const console = new GuestConsole(options, options.secrets ?? new Secrets(), options.env?.PATH);
  return own(
    new Guest({
      process,
      relaunch: async (hypervisor, own) =>
        startProcess(options, await target.launch({ ...options, hypervisor, namespace }, own), own),
      command,
      counter,
      servicePids,
      holds,
      console,
      env,
      namespace,
      dialer,
      own,
      target,
      hypervisor,
      machine,
      signal,
    }),
  );
}
