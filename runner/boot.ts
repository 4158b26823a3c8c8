/** Boots an image on a target. */
import type { Environment, TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Manifest } from "../core/image.ts";
import { chooseAccelerator } from "./accelerator.ts";
import type { Outputs } from "./guest/console.ts";
import type { Guest } from "./guest/guest.ts";
import { launch } from "./guest/launch.ts";
import { Secrets } from "./guest/secrets.ts";
import type { Hypervisor } from "./hypervisors/hypervisor.ts";
import { DEFAULT_HYPERVISOR, HYPERVISORS, type HypervisorName } from "./hypervisors/index.ts";
import { type Image, machineFor, withImage } from "./image.ts";
import type { Machine } from "./machine.ts";
import { TARGETS } from "./targets/index.ts";

export interface RigOptions {
  /** Path of the image. */
  image: string;
  hypervisor?: HypervisorName;
  memoryMib?: number;
  /** Added to the image's environment at boot. These are secrets: no log or result holds their values. */
  env?: Environment;
  /** On abort, every process is ended and the call rejects with the code `cancelled`. */
  signal?: AbortSignal;
}

/** What is the same for every boot of a run, whatever the target. */
export interface Rig {
  image: Image;
  hypervisor: Hypervisor;
  machine: Machine;
  /** Why the machine has its accelerator, as a sentence. */
  acceleratorReason: string;
  env: Environment;
  signal: AbortSignal | undefined;
}

export interface BootOptions extends Outputs {
  /** The host's processors to keep the guest on. */
  cpus?: number[];
  reportListeners?: boolean;
  /** What the unikernel is to tell of the program: each system call, or each path that it uses. */
  trace?: Manifest["trace"];
}

export function withRig<T>(options: RigOptions, work: (rig: Rig) => Promise<T>): Promise<T> {
  const { hypervisor = DEFAULT_HYPERVISOR, memoryMib, env = {}, signal } = options;
  return withImage(options.image, async (image) => {
    const { accelerator, reason } = await chooseAccelerator({ signal });
    const machine = machineFor(image, accelerator, memoryMib);
    return work({
      image,
      hypervisor: HYPERVISORS[hypervisor],
      machine,
      acceleratorReason: reason,
      env,
      signal,
    });
  });
}

/** QEMU loads a kernel that overflows the guest's memory without a word. */
export function requireMemory({ image, machine }: Rig, target: TargetName): void {
  const least = TARGETS[target].leastMemoryMib(image);
  if (machine.memoryMib >= least) return;
  const cause = `${machine.memoryMib} MiB is too little memory to boot this image on the ${target} target`;
  throw new UnikilnError("out_of_memory", `${cause}. Give it ${least} MiB at the very least.`);
}

function requireTracing({ image }: Rig, target: TargetName): void {
  if (target !== "unikernel") {
    throw new UnikilnError(
      "invalid_config",
      `Only the unikernel can trace a program, not the ${target} target.`,
    );
  }
  if (image.manifest.variant === "minimal") {
    const remedy = "Build it with the network to trace it.";
    throw new UnikilnError(
      "invalid_config",
      `This image has the minimal kernel, which cannot trace. ${remedy}`,
    );
  }
}

/** Boots a fresh guest for `work`. However that ends, nothing of the guest is left. */
export async function boot<T>(
  rig: Rig,
  target: TargetName,
  { reportListeners = false, trace, ...options }: BootOptions,
  work: (guest: Guest) => Promise<T>,
): Promise<T> {
  requireMemory(rig, target);
  const { image, hypervisor, machine, env, signal } = rig;
  if (trace) requireTracing(rig, target);
  const isChanged = trace || Object.keys(env).length > 0;
  const manifest = isChanged
    ? { ...image.manifest, env: { ...image.manifest.env, ...env }, trace }
    : undefined;
  const files = await TARGETS[target].boot({ machine, hypervisor, image, manifest, reportListeners });
  const secrets = new Secrets(env);
  return launch({ ...options, hypervisor, machine, boot: files, image: image.file, secrets, signal }, work);
}

export interface GuestOptions extends RigOptions, BootOptions {
  /** By default, `unikernel`. */
  target?: TargetName;
}

/** Boots an image once, for `work`, which can wait for it, connect to it and run host commands beside it. */
export function withGuest<T>(options: GuestOptions, work: (guest: Guest) => Promise<T>): Promise<T> {
  const { target = "unikernel", stdout, stderr, onLog, cpus, reportListeners, trace } = options;
  return withRig(options, (rig) =>
    boot(rig, target, { stdout, stderr, onLog, cpus, reportListeners, trace }, work),
  );
}
