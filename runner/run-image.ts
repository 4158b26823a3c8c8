/** Runs an image or a snapshot once, to its end. */

import type { TargetName } from "../core/config.ts";
import { MountPath, plainPath } from "../core/volumes.ts";
import { boot, type Rig, type RigOptions, volumeObstacle, withRig, withVolumes } from "./boot.ts";
import { withDebugging } from "./crash/debugging.ts";
import { type RunOutcome, type SessionOptions, withSession } from "./run/session.ts";
import { withShape } from "./run/shape.ts";
import { isSnapshot, type Snapshot } from "./snapshot/file.ts";
import { restoring, withoutInput, withSnapshotRig } from "./snapshot/restore.ts";
import { requireSleep, runSleeping, type SleepOptions } from "./snapshot/sleep.ts";
import { TARGETS } from "./targets/index.ts";
import { defaultVolumeName, type VolumeMount } from "./volumes/attach.ts";
import { fileOf } from "./volumes/volume.ts";

export type { RunOutcome };

export interface RunImageOptions extends RigOptions, SessionOptions, SleepOptions {
  volumes?: VolumeMount[];
  /** Whether each of the image's `VOLUME` paths that `volumes` leaves out gets a named volume of its own. */
  keepsDeclaredPaths?: boolean;
}

/** The volumes that were asked for, and those that the image's `VOLUME` paths get by default. */
async function volumesFor(rig: Rig, target: TargetName, options: RunImageOptions): Promise<VolumeMount[]> {
  const declared = options.keepsDeclaredPaths ? (rig.image.manifest.volumes ?? []) : [];
  const mounts = [...(options.volumes ?? [])];
  for (const path of declared.filter((it) => !mounts.some((mount) => plainPath(mount.path) === it))) {
    const obstacle = MountPath.safeParse(path).success
      ? volumeObstacle(rig.image, TARGETS[target], target)
      : "No volume can be mounted there.";
    if (obstacle) {
      options.onNote?.(`What is written under ${path} will be lost. ${obstacle}`);
      continue;
    }
    const source = await defaultVolumeName(options.image, path);
    options.onNote?.(`${path} is kept in the volume ${source}, at ${fileOf(source)}.`);
    mounts.push({ source, path });
  }
  return mounts;
}

function withRunRig<T>(
  options: RunImageOptions,
  target: TargetName,
  work: (rig: Rig) => Promise<T>,
): Promise<T> {
  return withRig(options, async (bare) => {
    const volumes = await volumesFor(bare, target, options);
    const shape = { ...options, hasVolumes: volumes.length > 0 };
    return withShape(bare, target, shape, (rig) => withVolumes(rig, volumes, work));
  });
}

/** Resolves whatever the program's status. Rejects if the guest crashes or the time runs out. */
export function runImage(options: RunImageOptions): Promise<RunOutcome> {
  return withDebugging(options, runSession);
}

async function runSession(options: RunImageOptions): Promise<RunOutcome> {
  const [isSaved, sleeps] = [await isSnapshot(options.image), options.sleepAfterSeconds !== undefined];
  return withSession(isSaved ? withoutInput(options) : options, (session) => {
    async function run(rig: Rig, snapshot?: Snapshot): Promise<RunOutcome> {
      if (sleeps) requireSleep(rig, options);
      await session.open(rig);
      if (sleeps) return runSleeping(session, rig, options, snapshot);
      const starting = snapshot ? restoring(rig, snapshot) : rig;
      return boot(starting, session.target, session.bootOptions(rig), (guest) => session.attend(guest, rig));
    }
    const own = { ...options, signal: session.signal };
    return isSaved ? withSnapshotRig(own, run) : withRunRig(own, session.target, run);
  });
}
