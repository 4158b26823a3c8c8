/** Volumes for tests, and guests whose disk records, slows or fails what they do. */
import { type FileHandle, open } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { runChecked, runChild } from "../../../host/child.ts";
import { descriptorPath } from "../../../host/sandbox.ts";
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

const FILTER_FD = 30;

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

export const SLOW: Filter = {
  options: "driver=throttle,throttle-group=slow,file=vdb",
  args: ["-object", "throttle-group,id=slow,x-iops-read=20"],
};

export function failingAt(sector: number): Filter {
  const rule = `event=write_aio,iotype=write,sector=${sector}`.replace(/(^|,)/g, "$1file.inject-error.0.");
  return { options: `driver=raw,file.driver=blkdebug,file.image=vdb,${rule}` };
}

/** Logs each write and flush once it is done, in the format of Linux's dm-log-writes. */
export function recordingTo(file: FileHandle): Filter {
  const log = `log.driver=file,log.filename=${descriptorPath(FILTER_FD)},log.locking=off,log-sector-size=${SECTOR}`;
  return { options: `driver=blklogwrites,file=vdb,${log}`, file };
}

const SECTOR = 512;
const BLOCK = 4096;
const FLUSH_FLAG = 1n;

/** A write of one block, or with no bytes a flush. `logEnd` is the log's length once it was there. */
export interface Event {
  offset: number;
  bytes?: Buffer;
  logEnd: number;
}

export function parseLog(log: Buffer): Event[] {
  const events: Event[] = [];
  for (let at = SECTOR; at + SECTOR <= log.length; ) {
    const [offset, length] = [0, 8].map((field) => Number(log.readBigUInt64LE(at + field)) * SECTOR) as [
      number,
      number,
    ];
    const [data, logEnd] = [at + SECTOR, at + SECTOR + length];
    const isFlush = (log.readBigUInt64LE(at + 16) & FLUSH_FLAG) !== 0n;
    // QEMU was killed while it wrote this one.
    if (logEnd > log.length || (!isFlush && length === 0)) break;
    if (isFlush) events.push({ offset, logEnd });
    for (let done = 0; done < length; done += BLOCK)
      events.push({
        offset: offset + done,
        bytes: log.subarray(data + done, Math.min(data + done + BLOCK, logEnd)),
        logEnd,
      });
    at = logEnd;
  }
  return events;
}

async function apply(path: string, events: Event[]): Promise<void> {
  const file = await open(path, "r+");
  for (const { offset, bytes } of events) if (bytes) await file.write(bytes, 0, bytes.length, offset);
  await file.close();
}

/**
 * Gives what a power cut leaves after each of those numbers of events: all up to the last flush, and any of the later
 * writes in any order. `base` is the volume as it was before the first event, and is used up.
 */
export async function* afterCuts(
  base: string,
  events: Event[],
  cuts: number[],
  random: () => number,
): AsyncGenerator<{ volume: string; logEnd: number }> {
  const volume = `${base}.cut`;
  let applied = 0;
  for (const cut of cuts.toSorted((a, b) => a - b)) {
    const flushed = events.findLastIndex(({ bytes }, index) => index < cut && !bytes) + 1;
    await apply(base, events.slice(applied, flushed));
    applied = flushed;
    await runChecked(["cp", base, volume]);
    const share = random();
    const late = events.slice(flushed, cut).filter(() => random() < share);
    const order = new Map(late.map((event) => [event, random()]));
    await apply(
      volume,
      late.toSorted((a, b) => (order.get(a) ?? 0) - (order.get(b) ?? 0)),
    );
    yield { volume, logEnd: events[cut - 1]?.logEnd ?? 0 };
  }
}
