/** The rig on which a snapshot's guest carries on. Whatever cannot apply to a guest that is already running is refused. */
import { invalidConfig } from "../../core/errors.ts";
import type { TargetName } from "../../core/targets.ts";
import { type Rig, type RigOptions, withRigOf } from "../boot.ts";
import { HYPERVISORS } from "../hypervisors/index.ts";
import type { VolumeMount } from "../volumes/attach.ts";
import { type Snapshot, withSnapshot } from "./file.ts";
import { hostOf, mismatch, requireFit } from "./fit.ts";
import { describeUnkeptPaths } from "./take.ts";
import { withSavedVolumes } from "./volumes.ts";

export interface RestoreOptions extends RigOptions {
  target?: TargetName;
  trace?: string;
  volumes?: VolumeMount[];
  onNote?(sentence: string): void;
}

function refuseChanges(snapshot: Snapshot, options: RestoreOptions): void {
  const { hypervisor = snapshot.hypervisor, memoryMib = snapshot.memoryMib, target = "unikernel" } = options;
  const { name, machine, accelerator = snapshot.host.accelerator } = HYPERVISORS[hypervisor];
  const { host } = snapshot;
  if (name !== host.hypervisor || machine !== host.machine || accelerator !== host.accelerator)
    throw mismatch("hypervisor", `${snapshot.hypervisor} (${host.accelerator.toUpperCase()})`, hypervisor);
  if (memoryMib !== snapshot.memoryMib)
    throw mismatch("memory", `${snapshot.memoryMib} MiB`, `${memoryMib} MiB`);
  if (target !== "unikernel") throw mismatch("target", "the unikernel", target);
  const started = "A snapshot's program has started already";
  if (Object.keys(options.env ?? {}).length > 0)
    throw invalidConfig(`${started}, so it takes no variables. Give --env to \`unikiln snapshot\`.`);
  if (options.trace) throw invalidConfig(`${started}, so it cannot be traced. Trace its image.`);
}

/** `options.image` is the snapshot's path. The rig's hypervisor is still the usual one: see `onMemoryFile`. */
export function withSnapshotRig<T>(
  options: RestoreOptions,
  work: (rig: Rig, snapshot: Snapshot) => Promise<T>,
): Promise<T> {
  return withSnapshot(options.image, async (snapshot) => {
    refuseChanges(snapshot, options);
    const { image, host, hypervisor, memoryMib } = snapshot;
    if ((await image.file.stat()).mode & 0o044)
      options.onNote?.(
        `Others can read ${options.image}, and with it the program's secrets. Run \`chmod 600\` on it.`,
      );
    const isEmulated = host.accelerator === "tcg";
    return withRigOf(image, { ...options, hypervisor, memoryMib, isEmulated }, async (usual) => {
      const bare = { ...usual, machine: { ...usual.machine, vhost: usual.machine.vhost && host.vhost } };
      requireFit(host, await hostOf(bare));
      return withSavedVolumes(bare, snapshot.volumes, options.volumes ?? [], (rig) => {
        for (const sentence of describeUnkeptPaths(rig)) options.onNote?.(sentence);
        return work(rig, snapshot);
      });
    });
  });
}
