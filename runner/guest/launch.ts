/** Starts a hypervisor, confined, in a namespace of its own, and ends all that it started. */
import type { FileHandle } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import { drain, firstOutput, startChild } from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import { Dialer } from "../../host/dialer.ts";
import { Namespace } from "../../host/namespace.ts";
import { confine, SANDBOX_ENV, shareBytes, shareFile } from "../../host/sandbox.ts";
import type { Hypervisor } from "../hypervisors/hypervisor.ts";
import { type Machine, NETWORK, sharedParameters } from "../machine.ts";
import type { Boot } from "../targets/target.ts";
import { GuestConsole, type Outputs } from "./console.ts";
import { throwIfCancelled } from "./failures.ts";
import { Guest } from "./guest.ts";
import { Secrets } from "./secrets.ts";

export interface LaunchOptions extends Outputs {
  hypervisor: Hypervisor;
  machine: Machine;
  boot: Boot;
  /** The disk, and the kernel unless `boot` names one. */
  image?: FileHandle;
  /** The host's processors to keep the hypervisor on. */
  cpus?: number[];
  secrets?: Secrets;
  signal?: AbortSignal;
}

const SANDBOX_TIMEOUT_MS = 30_000;
const TAP = { name: NETWORK.tap, address: `${NETWORK.host}/${NETWORK.prefixBits}` };

/** Holds the hypervisor back until its sandbox is ready, so that making the sandbox is not timed. */
const GATE = ["/bin/sh", "-c", 'echo && read -r _ && exec "$@" </dev/null', "sh"];

interface Closable {
  close(): Promise<unknown>;
}

export async function launch<T>(options: LaunchOptions, work: (guest: Guest) => Promise<T>): Promise<T> {
  const opened: Closable[] = [];
  const own = <R extends Closable>(resource: R): R => {
    opened.unshift(resource);
    return resource;
  };
  try {
    return await work(await start(options, own));
  } finally {
    for (const resource of opened) await resource.close();
  }
}

async function start(options: LaunchOptions, own: <R extends Closable>(resource: R) => R): Promise<Guest> {
  const { hypervisor, machine, boot, image, signal } = options;
  throwIfCancelled(signal);
  const kernel = boot.kernel ? own(await shareFile(boot.kernel)) : image;
  if (!kernel) throw new UnikilnError("internal", "A guest needs a kernel or an image.");
  const module = boot.module && own(await shareBytes(boot.module));
  const namespace = own(await Namespace.create(machine.networked ? TAP : undefined));
  const dialer = machine.networked ? own(await Dialer.start(namespace)) : undefined;

  const parameters = [...sharedParameters(machine), ...boot.parameters];
  const command = hypervisor.command({ machine, parameters, hasModule: module !== undefined });
  const devices = [
    ...(machine.networked ? ["/dev/net/tun"] : []),
    ...(machine.accelerator === "kvm" ? ["/dev/kvm"] : []),
  ];
  const confined = confine([...GATE, ...command], { devices, keep: command[0] ?? "" });
  const child = startChild(pinned(namespace.enter(confined), options.cpus), {
    env: SANDBOX_ENV,
    stdin: "pipe",
    // In the order of `FD`.
    extra: ["pipe", kernel.fd, (image ?? kernel).fd, ...(module ? [module.fd] : [])],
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
  const console = new GuestConsole(options, options.secrets ?? new Secrets());
  return own(new Guest({ child, command, console, namespace, dialer, machine, signal }));
}
