/** The rig on which a snapshot's guest carries on. Whatever cannot apply to a guest that is already running is refused. */
import { invalidConfig } from "../../core/errors.ts";
import { type Rig, type RigOptions, withRigOf } from "../boot.ts";
import { HYPERVISORS } from "../hypervisors/index.ts";
import type { SessionOptions } from "../run/session.ts";
import type { VolumeMount } from "../volumes/attach.ts";
import { type Snapshot, withSnapshot } from "./file.ts";
import { hostOf, mismatch, requireFit } from "./fit.ts";
import { onMemoryFile } from "./resumable.ts";
import { describeUnkeptPaths } from "./take.ts";
import { withSavedVolumes } from "./volumes.ts";

export interface RestoreOptions extends RigOptions, SessionOptions {
  volumes?: VolumeMount[];
}

const STARTED = "A snapshot's program has started already";

function refuseChanges(snapshot: Snapshot, options: RestoreOptions): void {
  const { hypervisor = snapshot.hypervisor, memoryMib = snapshot.memoryMib, target = "unikernel" } = options;
  const { name, machine, accelerator = snapshot.host.accelerator } = HYPERVISORS[hypervisor];
  const { host } = snapshot;
  if (name !== host.hypervisor || machine !== host.machine || accelerator !== host.accelerator)
    throw mismatch("hypervisor", `${snapshot.hypervisor} (${host.accelerator.toUpperCase()})`, hypervisor);
  if (memoryMib !== snapshot.memoryMib)
    throw mismatch("memory", `${snapshot.memoryMib} MiB`, `${memoryMib} MiB`);
  if (target !== "unikernel") throw mismatch("target", "the unikernel", target);
  const { cpus = snapshot.image.manifest.cpus, env = {}, args = [], trace, coreFile, gdbPort } = options;
  if (cpus !== snapshot.image.manifest.cpus)
    throw mismatch("number of vCPUs", `${snapshot.image.manifest.cpus}`, `${cpus}`);
  if (Object.keys(env).length > 0 || args.length > 0)
    throw invalidConfig(
      `${STARTED}, so it takes no variables or arguments. Give them to \`unikiln snapshot\`.`,
    );
  if (trace || coreFile !== undefined || gdbPort !== undefined || options.terminal)
    throw invalidConfig(`${STARTED}, so it takes none of --trace, --core, --gdb and -t. Run its image.`);
}

/** The program's standard input was empty when it started. The user is told if there is something to read. */
export function withoutInput<T extends SessionOptions>(options: T): T {
  const { stdin, onNote } = options;
  stdin?.once("data", () => stdin.pause() && onNote?.(`${STARTED}, so standard input does not reach it.`));
  return { ...options, stdin: undefined };
}

/** The rig whose guests carry on from the snapshot, and never change it. */
export function restoring(rig: Rig, { image, saved }: Snapshot): Rig {
  return onMemoryFile(rig, image.file, { saved, isWritable: false }).rig;
}

/** `options.image` is the snapshot's path. The rig's hypervisor is still the usual one: see `restoring`. */
export function withSnapshotRig<T>(
  options: RestoreOptions,
  work: (rig: Rig, snapshot: Snapshot) => Promise<T>,
): Promise<T> {
  return withSnapshot(options.image, async (snapshot) => {
    refuseChanges(snapshot, options);
    const { image, host, hypervisor, memoryMib, env } = snapshot;
    if ((await image.file.stat()).mode & 0o044)
      options.onNote?.(
        `Others can read ${options.image}, and with it the program's secrets. Run \`chmod 600\` on it.`,
      );
    const isEmulated = host.accelerator === "tcg";
    return withRigOf(image, { ...options, hypervisor, memoryMib, env, isEmulated }, async (usual) => {
      const bare = { ...usual, machine: { ...usual.machine, vhost: usual.machine.vhost && host.vhost } };
      requireFit(host, await hostOf(bare));
      return withSavedVolumes(bare, snapshot.volumes, options.volumes ?? [], (rig) => {
        for (const sentence of describeUnkeptPaths(rig)) options.onNote?.(sentence);
        return work(rig, snapshot);
      });
    });
  });
}
