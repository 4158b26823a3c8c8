/** Boots an image, waits until its program is ready, and saves the guest. */
import type { FileHandle } from "node:fs/promises";
import { invalidConfig } from "../../core/errors.ts";
import { DEFAULT_HYPERVISOR } from "../../core/hypervisors.ts";
import { boot, type Rig, type RigOptions, withRig, withVolumes } from "../boot.ts";
import type { Outputs } from "../guest/console.ts";
import { MIB } from "../machine.ts";
import type { VolumeMount } from "../volumes/attach.ts";
import { completeSnapshot } from "./file.ts";
import { hostOf } from "./fit.ts";
import { awaitReady, type Readiness } from "./ready.ts";
import { onMemoryFile } from "./resumable.ts";
import { describeVolumes, withHeldVolumes } from "./volumes.ts";

export interface SnapshotOptions extends Omit<RigOptions, "counted" | "companions">, Outputs {
  /** Empty, and open for reading and writing. It is a snapshot only once the call has resolved. */
  output: FileHandle;
  readiness: Readiness;
  volumes?: VolumeMount[];
  onNote?(sentence: string): void;
}

/** A snapshot can be run many times only while its volumes stay the same, so a VOLUME gets none by default. */
export function describeUnkeptPaths({ image, volumes }: Rig): string[] {
  return (image.manifest.volumes ?? [])
    .filter((path) => !volumes.some((it) => it.path === path))
    .map((path) => `What is written under ${path} is kept only in memory: the snapshot has no volume there.`);
}

async function saveOn(usual: Rig, options: SnapshotOptions): Promise<void> {
  const { output, readiness, stdout, stderr, onLog, onReport, hypervisor = DEFAULT_HYPERVISOR } = options;
  const { image, machine, attached = [] } = usual;
  const { rig, save } = onMemoryFile(usual, output, { isWritable: true });
  for (const sentence of describeUnkeptPaths(rig)) options.onNote?.(sentence);
  await output.truncate(machine.memoryMib * MIB);
  const saved = await boot(rig, "unikernel", { stdout, stderr, onLog, onReport }, async (guest) => {
    await awaitReady(guest, readiness);
    return save(guest);
  });
  const [host, volumes] = [await hostOf(rig), await describeVolumes(attached)];
  await completeSnapshot(output, { hypervisor, host, memoryMib: machine.memoryMib, volumes, image, saved });
}

export function takeSnapshot(options: SnapshotOptions): Promise<void> {
  return withRig(options, (bare) => {
    if (bare.machine.routed) throw invalidConfig("A router has no program to wait for, and so no snapshot.");
    return withVolumes(bare, options.volumes ?? [], (rig) =>
      withHeldVolumes(rig, (held) => saveOn(held, options)),
    );
  });
}
