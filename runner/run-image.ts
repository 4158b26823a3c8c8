/** Runs an image once, to its end. */

import type { TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { MountPath, plainPath } from "../core/volumes.ts";
import {
  type BootOptions,
  boot,
  type Rig,
  type RigOptions,
  volumeObstacle,
  withRig,
  withVolumes,
} from "./boot.ts";
import { type Forward, Forwarder } from "./forward.ts";
import type { Outputs } from "./guest/console.ts";
import { programEnded, reportsOf } from "./guest/failures.ts";
import type { Report } from "./guest/records.ts";
import { TARGETS } from "./targets/index.ts";
import { defaultVolumeName, type VolumeMount } from "./volumes/attach.ts";
import { fileOf } from "./volumes/volume.ts";

export interface RunImageOptions extends RigOptions, Outputs, Pick<BootOptions, "trace"> {
  /** By default, `unikernel`. */
  target?: TargetName;
  /** Ports on the host's loopback that lead to the guest. */
  forwards?: Forward[];
  volumes?: VolumeMount[];
  /** Whether each of the image's `VOLUME` paths that `volumes` leaves out gets a named volume of its own. */
  keepsDeclaredPaths?: boolean;
  /** Is told where the data of those paths is, in sentences. */
  onNote?(sentence: string): void;
  /** How long the program may run. By default, for ever. */
  timeoutSeconds?: number;
  /**
   * On abort, the power button is pressed, and the program has 10 s to end, as under `docker stop`. If it does not,
   * or the guest has no button, the call rejects with the code `cancelled`.
   */
  stop?: AbortSignal;
}

const STOP_GRACE_MS = 10_000;

export interface RunOutcome {
  /** As a shell gives it: the exit code, or 128 + N for signal N. */
  status: number;
  /** Why the program was killed or could not start, if it was or could not. */
  reason?: string;
  reports: Report[];
  /** The end of everything that the guest printed. */
  console: string;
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

/** Resolves whatever the program's status. Rejects if the guest crashes or the time runs out. */
export function runImage(options: RunImageOptions): Promise<RunOutcome> {
  const { target = "unikernel", forwards = [], stdout, stderr, onLog, onReport, trace, stop } = options;
  const cut = new AbortController();
  let askToEnd = (): boolean => false;
  let grace: NodeJS.Timeout | undefined;
  const onStop = (): void => {
    grace = setTimeout(() => cut.abort(), askToEnd() ? STOP_GRACE_MS : 0);
  };
  if (stop?.aborted) cut.abort();
  stop?.addEventListener("abort", onStop);
  const signal = AbortSignal.any([cut.signal, ...(options.signal ? [options.signal] : [])]);

  async function runOn(rig: Rig): Promise<RunOutcome> {
    if (forwards.length > 0 && !rig.machine.networked) {
      const remedy = "Build it with the network, or forward no port.";
      throw new UnikilnError("invalid_config", `This image was built without a network. ${remedy}`);
    }
    const forwarder = new Forwarder();
    try {
      for (const forward of forwards) await forwarder.listen(forward);
      const bootOptions = { stdout, stderr, onLog, onReport, trace, powerButton: stop !== undefined };
      return await boot(rig, target, bootOptions, async (guest) => {
        const hasButton = TARGETS[target].hasPowerButton?.(rig.image) ?? false;
        askToEnd = () => hasButton && guest.console.start !== undefined && guest.pressPowerButton();
        guest.console.on("change", () => guest.console.start && forwarder.attach(guest));
        const ending = await guest.ended(options.timeoutSeconds);
        const { reports } = guest.console;
        const isAbnormal = ending.signal !== 0 || reportsOf(reports, "start_failed").length > 0;
        return {
          status: ending.signal === 0 ? ending.exitCode : 128 + ending.signal,
          reason: isAbnormal ? programEnded(guest, ending).message : undefined,
          reports,
          console: guest.console.text(),
        };
      });
    } finally {
      forwarder.close();
    }
  }

  return withRig({ ...options, signal }, async (rig) =>
    withVolumes(rig, await volumesFor(rig, target, options), runOn),
  ).finally(() => {
    clearTimeout(grace);
    stop?.removeEventListener("abort", onStop);
  });
}
