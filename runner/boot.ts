/** Boots an image on a target. */
import {
  type Companions,
  DEFAULT_HYPERVISOR,
  type Environment,
  type HypervisorName,
  type TargetName,
} from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Manifest } from "../core/image.ts";
import { type AgentRequest, addAgent } from "./channel/agent.ts";
import { withCompanions } from "./companions/index.ts";
import type { Service } from "./companions/service.ts";
import { type DumpOptions, Dumps } from "./crash/dumps.ts";
import type { Outputs } from "./guest/console.ts";
import { withCrash } from "./guest/failures.ts";
import type { Guest } from "./guest/guest.ts";
import { type LaunchOptions, launch } from "./guest/launch.ts";
import { Secrets } from "./guest/secrets.ts";
import type { Hypervisor } from "./hypervisors/hypervisor.ts";
import { HYPERVISORS } from "./hypervisors/index.ts";
import { requireHypervisor } from "./hypervisors/offer.ts";
import { type Image, machineFor, withImage } from "./image.ts";
import { withVolumeKernel } from "./kernel-swap.ts";
import type { Machine } from "./machine.ts";
import { TARGETS } from "./targets/index.ts";
import type { Target } from "./targets/target.ts";
import { usesVhost } from "./vhost.ts";
import { type Attached, attachVolumes, planMounts, type VolumeMount } from "./volumes/attach.ts";

export interface RigOptions {
  /** Path of the image. */
  image: string;
  hypervisor?: HypervisorName;
  memoryMib?: number;
  /** Whether the instructions of every guest are counted, under emulation. */
  counted?: boolean;
  /** Whether to emulate even where KVM works. */
  isEmulated?: boolean;
  /** Added to the image's environment at boot. These are secrets: no log or result holds their values. */
  env?: Environment;
  /** Other values to keep out of logs and results. */
  secrets?: string[];
  companions?: Companions;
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
  secrets: Secrets;
  /** By host name. */
  companions: Record<string, Service>;
  /** In the order in which they are mounted. */
  volumes: VolumeMount[];
  /** Those volumes, if they are held from one guest to the next. Otherwise each boot readies them anew. */
  attached?: Attached[];
  signal: AbortSignal | undefined;
}

export interface BootOptions extends Outputs, DumpOptions, Pick<LaunchOptions, "furnish"> {
  /** Gives the guest an agent, at the other end of `channel`. */
  agent?: AgentRequest;
  /** The host's processors to keep the guest on. */
  cpus?: number[];
  /** Those for its companions. */
  serviceCpus?: number[];
  /** Added to the environment, and no secret. */
  variables?: Environment;
  reportListeners?: boolean;
  /** Whether the power button may be pressed. Its drivers lengthen Linux's boot, so a measured one has none. */
  powerButton?: boolean;
  /** Gives the parts of the image's manifest that are to be replaced. */
  manifest?(own: Manifest): Partial<Manifest>;
  /** Whether the guest is to wait for the runner at its program's start and end. See `Target.countAtHold`. */
  holds?: boolean;
  /** What the unikernel is to tell of the program: each system call, or each path that it uses. */
  trace?: Manifest["trace"];
}

export function withRig<T>(options: RigOptions, work: (rig: Rig) => Promise<T>): Promise<T> {
  return withImage(options.image, (image) => withRigOf(image, options, work));
}

/** The same, for an image that is already open. */
export async function withRigOf<T>(
  image: Image,
  options: RigOptions,
  work: (rig: Rig) => Promise<T>,
): Promise<T> {
  const { hypervisor = DEFAULT_HYPERVISOR, memoryMib, counted, isEmulated, env = {}, signal } = options;
  const { accelerator, reason } = await requireHypervisor(hypervisor, { counted, isEmulated, signal });
  const machine: Machine = { ...machineFor(image, accelerator, memoryMib), counted };
  if (await usesVhost(HYPERVISORS[hypervisor], machine)) machine.vhost = true;
  if (!machine.networked && Object.keys(options.companions ?? {}).length > 0) {
    const remedy = "Build it with the network, or give it no companions.";
    throw new UnikilnError(
      "invalid_config",
      `This image has no network, so it cannot reach a database. ${remedy}`,
    );
  }
  const secrets = new Secrets([...Object.values(env), ...(options.secrets ?? [])]);
  const rig = {
    image,
    hypervisor: HYPERVISORS[hypervisor],
    machine,
    acceleratorReason: reason,
    env,
    secrets,
    volumes: [],
    signal,
  };
  return withCompanions(options.companions ?? {}, signal, (companions) => work({ ...rig, companions }));
}

/** Gives `work` the rig with those volumes, and an image whose kernel can mount them. */
export function withVolumes<T>(rig: Rig, mounts: VolumeMount[], work: (rig: Rig) => Promise<T>): Promise<T> {
  const volumes = planMounts(mounts);
  if (volumes.length === 0 || rig.machine.routed) return work({ ...rig, volumes });
  return withVolumeKernel(rig.image, (image) =>
    work({ ...rig, image, volumes, machine: { ...rig.machine, disk: image.root } }),
  );
}

/** Why the image cannot have volumes on the target, if it cannot, in sentences. */
export function volumeObstacle(image: Image, target: Target, name: string): string | undefined {
  if (image.manifest.variant === "router") return "A router takes no volumes.";
  if (target.offers.includes("volumes")) return undefined;
  return `The ${name} target takes no volumes. The unikernel and linux targets do.`;
}

/** Throws, with the remedy, unless the target can boot on the rig. */
export function requireTarget(
  { image, machine, hypervisor, volumes }: Rig,
  target: Target,
  name: string,
): void {
  const obstacle =
    hypervisor.obstacle?.(image.manifest) ?? (volumes.length > 0 && volumeObstacle(image, target, name));
  if (obstacle) throw new UnikilnError("invalid_config", obstacle);
  const { targets } = hypervisor;
  if (targets && (machine.routed || !targets.some((it) => TARGETS[it] === target))) {
    const what = machine.routed
      ? `a router on ${hypervisor.name}. Use QEMU.`
      : `the ${name} target on ${hypervisor.name}, only ${targets.join(", ")}. Choose among those targets, or use QEMU.`;
    throw new UnikilnError("invalid_config", `The runner cannot boot ${what}`);
  }
  target.check?.();
  // QEMU loads a kernel that overflows the guest's memory without a word.
  const least = target.leastMemoryMib(image);
  if (machine.memoryMib >= least) return;
  const cause = `${machine.memoryMib} MiB is too little memory to boot this image on the ${name} target`;
  throw new UnikilnError("out_of_memory", `${cause}. Give it ${least} MiB at the very least.`);
}

function requireTracing({ image }: Rig, target: TargetName): void {
  if (!TARGETS[target].offers.includes("trace")) {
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
  options: BootOptions,
  work: (guest: Guest) => Promise<T>,
): Promise<T> {
  requireTarget(rig, TARGETS[target], target);
  if (options.trace) requireTracing(rig, target);
  return bootTarget(rig, TARGETS[target], options, work);
}

/** As `boot`, for a target that has been checked. */
export async function bootTarget<T>(
  rig: Rig,
  target: Target,
  {
    reportListeners = false,
    powerButton,
    trace,
    variables,
    agent,
    manifest: changes,
    ...options
  }: BootOptions,
  work: (guest: Guest) => Promise<T>,
): Promise<T> {
  const { image, hypervisor, machine, secrets, companions, signal } = rig;
  const env = { ...variables, ...rig.env };
  const isChanged = changes || trace || agent || Object.keys(env).length > 0;
  const manifest = isChanged
    ? { ...image.manifest, ...changes?.(image.manifest), env: { ...image.manifest.env, ...env }, trace }
    : undefined;
  const hasVolumes = rig.volumes.length > 0;
  const files = await target.boot({
    machine,
    hypervisor,
    image,
    manifest,
    reportListeners,
    powerButton,
    hasVolumes,
  });
  const program = { env: (manifest ?? image.manifest).env };
  if (options.core) files.parameters = [...files.parameters, "unikiln.core=1"];
  const dumps = new Dumps(image, options);
  return launch(
    {
      ...options,
      dumps,
      ...program,
      target,
      hypervisor,
      machine,
      boot: agent ? await addAgent(files, target, agent) : files,
      image: image.file,
      attachVolumes: async (own) => rig.attached ?? attachVolumes(rig.volumes, image, own, signal),
      secrets,
      companions,
      signal,
    },
    (guest) => work(guest).catch(async (error: unknown) => Promise.reject(await withCrash(guest, error))),
  ).finally(() => dumps.close());
}

export interface GuestOptions extends RigOptions, BootOptions {
  /** By default, `unikernel`. */
  target?: TargetName;
  volumes?: VolumeMount[];
}

/** Boots an image once, for `work`, which can wait for it, connect to it and run host commands beside it. */
export function withGuest<T>(options: GuestOptions, work: (guest: Guest) => Promise<T>): Promise<T> {
  const { target = "unikernel", stdout, stderr, onLog, onReport, cpus, reportListeners, trace } = options;
  return withRig(options, (bare) =>
    withVolumes(bare, options.volumes ?? [], (rig) =>
      boot(rig, target, { stdout, stderr, onLog, onReport, cpus, reportListeners, trace }, work),
    ),
  );
}
