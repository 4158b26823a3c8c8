/** Boots an image, waits until its program is ready, and saves the guest. */
import type { FileHandle } from "node:fs/promises";
import { invalidConfig } from "../../core/errors.ts";
import { DEFAULT_HYPERVISOR } from "../../core/hypervisors.ts";
import { boot, type Rig, type RigOptions, withRig, withVolumes } from "../boot.ts";
import { MIB } from "../machine.ts";
import { type Session, type SessionOptions, withSession } from "../run/session.ts";
import { withShape } from "../run/shape.ts";
import type { VolumeMount } from "../volumes/attach.ts";
import { completeSnapshot } from "./file.ts";
import { hostOf } from "./fit.ts";
import { awaitReady, type Readiness } from "./ready.ts";
import { onMemoryFile, requireSnapshots } from "./resumable.ts";
import { describeVolumes, withHeldVolumes } from "./volumes.ts";

type Taken = "stdout" | "stderr" | "onLog" | "onReport" | "onNote" | "args" | "cpus" | "reach";

export interface SnapshotOptions extends Omit<RigOptions, "counted">, Pick<SessionOptions, Taken> {
  /** Empty, and open for reading and writing. It is a snapshot only once the call has resolved. */
  output: FileHandle;
  readiness: Readiness;
  volumes?: VolumeMount[];
}

/** A snapshot can be run many times only while its volumes stay the same, so a VOLUME gets none by default. */
export function describeUnkeptPaths({ image, volumes }: Rig): string[] {
  return (image.manifest.volumes ?? [])
    .filter((path) => !volumes.some((it) => it.path === path))
    .map((path) => `What is written under ${path} is kept only in memory: the snapshot has no volume there.`);
}

async function saveOn(usual: Rig, session: Session, options: SnapshotOptions): Promise<void> {
  const { output, readiness, hypervisor = DEFAULT_HYPERVISOR } = options;
  const { image, machine, env, attached = [] } = usual;
  const { memoryMib } = machine;
  const { rig, save } = onMemoryFile(usual, output, { isWritable: true });
  for (const sentence of describeUnkeptPaths(rig)) options.onNote?.(sentence);
  await session.open(rig);
  await output.truncate(memoryMib * MIB);
  const saved = await boot(rig, "unikernel", session.bootOptions(rig), async (guest) => {
    await awaitReady(guest, readiness);
    return save(guest);
  });
  const [host, volumes] = [await hostOf(rig), await describeVolumes(attached)];
  await completeSnapshot(output, { hypervisor, host, memoryMib, env, volumes, image, saved });
}

/** The guest is booted as `run` would boot it, with the agent, so that `exec` and health checks work on a restored one. */
export function takeSnapshot(given: SnapshotOptions): Promise<void> {
  const { volumes = [] } = given;
  const options = { ...given, wantsAgent: true, hasVolumes: volumes.length > 0 };
  return withSession(options, (session) =>
    withRig(options, (bare) => {
      if (bare.machine.routed)
        throw invalidConfig("A router has no program to wait for, and so no snapshot.");
      requireSnapshots(bare.hypervisor);
      return withShape(bare, "unikernel", options, (shaped) =>
        withVolumes(shaped, volumes, (rig) => withHeldVolumes(rig, (held) => saveOn(held, session, options))),
      );
    }),
  );
}
