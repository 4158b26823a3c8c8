/** What one run may change without a rebuild: the arguments, the number of vCPUs, and the kernel that those need. */
import { posix } from "node:path";
import type { TargetName } from "../../core/config.ts";
import { invalidConfig } from "../../core/errors.ts";
import type { KernelVariant, Manifest } from "../../core/image.ts";
import type { Rig } from "../boot.ts";
import { CARRIERS } from "../channel/agent.ts";
import type { DebugOptions } from "../crash/debugging.ts";
import { underGdbserver } from "../crash/gdbserver.ts";
import type { Image } from "../image.ts";
import { withKernel } from "../kernel-swap.ts";
import { TARGETS } from "../targets/index.ts";

export interface Shape extends DebugOptions {
  /** They replace `CMD`, as those of a build do. */
  args?: string[];
  cpus?: number;
  /** Whether the guest is to have an agent, if it can. */
  wantsAgent?: boolean;
}

/** The agent, and a fuller kernel, take a few MiB. A guest that is cut so close is run as it was built. */
const AGENT_ROOM_MIB = 12;

/** Why the guest can have no agent, whatever its kernel, in a sentence. */
export function agentObstacle({ image, machine, hypervisor }: Rig, name: TargetName): string | undefined {
  const target = TARGETS[name];
  if (machine.routed) return "A router runs no program.";
  if (!CARRIERS.has(target))
    return `The ${name} target has no channel into the guest. Use unikernel or linux.`;
  if (hypervisor.terminal) return `There is no channel into a guest on ${hypervisor.name}. Use QEMU.`;
  if (machine.memoryMib < target.leastMemoryMib(image) + AGENT_ROOM_MIB)
    return `A guest of ${machine.memoryMib} MiB has no room for the agent. Give it more memory.`;
  return undefined;
}

export function fitsAgent({ image }: Rig, name: TargetName): boolean {
  return CARRIERS.get(TARGETS[name])?.fits(image) ?? false;
}

function withArguments(manifest: Manifest, given: string[]): Manifest {
  const { args, fixedArgs = 1, workdir } = manifest;
  const [name] = given;
  if (name === undefined) return manifest;
  if (fixedArgs > 0) return { ...manifest, args: [...args.slice(0, fixedArgs), ...given] };
  return { ...manifest, program: name.includes("/") ? posix.resolve(workdir, name) : name, args: given };
}

/** The least variant to swap in, if the image's own kernel will not do. */
function kernelFor(
  rig: Rig,
  target: TargetName,
  shape: Shape,
  hasVolumes: boolean,
): KernelVariant | undefined {
  if ((shape.cpus ?? 1) > 1 && rig.image.manifest.variant !== "full") return "full";
  const isDebugged = shape.coreFile !== undefined || shape.gdbPort !== undefined;
  const getsAgent = shape.wantsAgent && !agentObstacle(rig, target);
  // A kernel that can have an agent can also dump and trace a process.
  if (!(isDebugged || getsAgent) || fitsAgent(rig, target)) return undefined;
  return hasVolumes ? "volumes" : "network";
}

export function withShape<T>(
  rig: Rig,
  target: TargetName,
  { hasVolumes, ...shape }: Shape & { hasVolumes: boolean },
  work: (rig: Rig) => Promise<T>,
): Promise<T> {
  const { args = [], cpus = rig.machine.cpus } = shape;
  if (rig.machine.routed) {
    if (args.length === 0 && cpus === rig.machine.cpus) return work(rig);
    throw invalidConfig("A router runs no program, on one vCPU. Give it no arguments, and no --cpus.");
  }
  const finish = (image: Image): Promise<T> => {
    const manifest = withArguments(image.manifest, args);
    const debugged = shape.gdbPort === undefined ? undefined : underGdbserver(manifest);
    return work({
      ...rig,
      image: { ...image, manifest: { ...manifest, ...debugged, cpus } },
      machine: { ...rig.machine, cpus, disk: image.root, ...(debugged && { networked: true }) },
    });
  };
  const variant = kernelFor(rig, target, shape, hasVolumes);
  return variant ? withKernel(rig.image, variant, finish) : finish(rig.image);
}
