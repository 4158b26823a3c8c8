/** Volumes for tests, and guests whose disk is slow or fails. */
import type { FileHandle } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { runChild } from "../../../host/child.ts";
import { requireTool } from "../../../host/tools.ts";
import { boot, type GuestOptions, withRig, withVolumes } from "../../../runner/boot.ts";
import type { Guest } from "../../../runner/guest/guest.ts";
import type { Hypervisor, Plan } from "../../../runner/hypervisors/hypervisor.ts";
import { createVolume } from "../../../runner/volumes/manage.ts";
import { newPath } from "../compile.ts";

export async function newVolume(sizeMib: number): Promise<string> {
  const path = newPath("volume");
  await createVolume(path, sizeMib);
  return path;
}

export async function expectClean(volume: string): Promise<void> {
  const { exitCode, stdout } = await runChild([requireTool("e2fsck"), "-fn", volume]);
  // It exits with 0 for some faults, and for a journal that awaits replay.
  const faults = stdout
    .split("\n")
    .filter((line) => /\? no|Warning/.test(line) && !line.includes("Optimize?"));
  expect({ exitCode, faults }).toEqual({ exitCode: 0, faults: [] });
}

/** Output is no event of a guest's, so this looks again and again. */
export async function untilPrinted(guest: Guest, line: RegExp): Promise<void> {
  while (!line.test(guest.console.text())) {
    expect(guest.console.ending, guest.console.text()).toBeUndefined();
    guest.throwIfStopped();
    await setTimeout(5);
  }
}

/** A QEMU block driver to put between the guest's first volume and its file, as options that name that `file`. */
export interface Filter {
  options: string;
  args?: string[];
  /** Passed as {@link FILTER_FD}. */
  file?: FileHandle;
  /** Called when the volume is seeded, and the guest is about to start. */
  onReady?(): Promise<unknown>;
}

export const FILTER_FD = 30;

function filtered({ command, files, ...plan }: Plan, { options, args = [], file }: Filter): Plan {
  const rewired = command.map((word) => word.replace("drive=vdb", "drive=filter"));
  return {
    ...plan,
    command: [...rewired, ...args, "-blockdev", `node-name=filter,${options}`],
    files: { ...files, [FILTER_FD]: file },
  };
}

export function withFilteredGuest<T>(
  options: GuestOptions,
  filter: Filter,
  work: (guest: Guest) => Promise<T>,
): Promise<T> {
  return withRig(options, (rig) => {
    const plan: Hypervisor["plan"] = async (...given) => {
      await filter.onReady?.();
      return filtered(await rig.hypervisor.plan(...given), filter);
    };
    return withVolumes({ ...rig, hypervisor: { ...rig.hypervisor, plan } }, options.volumes ?? [], (ready) =>
      boot(ready, options.target ?? "unikernel", { stdout: options.stdout }, work),
    );
  });
}

const SLOW: Filter = {
  options: "driver=throttle,throttle-group=slow,file=vdb",
  args: ["-object", "throttle-group,id=slow,x-iops-total=40"],
};

export function expectSuccessOnSlowDisk(options: GuestOptions): Promise<void> {
  return withFilteredGuest(options, SLOW, async (guest) =>
    expect(await guest.ended(100), guest.console.text()).toMatchObject({ exitCode: 0 }),
  );
}

export function failingAt(sector: number): Filter {
  const rule = `event=write_aio,iotype=write,sector=${sector}`.replace(/(^|,)/g, "$1file.inject-error.0.");
  return { options: `driver=raw,file.driver=blkdebug,file.image=vdb,${rule}` };
}
