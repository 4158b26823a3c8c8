/** Power cuts, made from a recording of what a guest did to its disk. */
import { fstatSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { uniforms } from "../../../core/test/random.ts";
import { runChecked } from "../../../host/child.ts";
import { descriptorPath, shareCopy } from "../../../host/sandbox.ts";
import type { Guest, GuestOptions } from "../../../runner/index.ts";
import { withVolume } from "../../../runner/volumes/volume.ts";
import { newPath } from "../compile.ts";
import { expectClean, FILTER_FD, type Filter, newVolume, withFilteredGuest } from "./drives.ts";

/** Logs each write and flush once it is done, in the format of Linux's dm-log-writes. */
function recordingTo(file: FileHandle): Filter {
  const log = `log.driver=file,log.filename=${descriptorPath(FILTER_FD)},log.locking=off,log-sector-size=${SECTOR}`;
  return { options: `driver=blklogwrites,file=vdb,${log}`, file };
}

const SECTOR = 512;
const BLOCK = 4096;
const FLUSH_FLAG = 1n;

/** A write of one block, or with no bytes a flush. `logEnd` is the log's length once it was there. */
interface Event {
  offset: number;
  bytes?: Buffer;
  logEnd: number;
}

function parseLog(log: Buffer): Event[] {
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
async function* afterCuts(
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

/** The lines that a program wrote with mark.h. */
export function marksIn(events: Event[]): { text: string; logEnd: number }[] {
  return events.flatMap(({ bytes, logEnd }) => {
    const text = /^mark: (.*)/.exec(bytes?.toString("latin1", 0, 256) ?? "")?.[1];
    return text === undefined ? [] : [{ text, logEnd }];
  });
}

interface Recording {
  volume: string;
  /** Boots a guest whose first volume is `volume`. */
  run(options: GuestOptions, work: (guest: Guest) => Promise<unknown>): Promise<unknown>;
  /** How long the log is now. */
  logEnd(): number;
  events(): Event[];
  /** Seeded cuts from that length of the log on. Each is replayed, judged by e2fsck, and copied out to `folder`. */
  cuts(count: number, from: number): AsyncGenerator<{ folder: string; logEnd: number }>;
}

export async function withRecording(sizeMib: number, work: (it: Recording) => Promise<void>): Promise<void> {
  const [volume, base, log] = [await newVolume(sizeMib), newPath("base"), await shareCopy("")];
  const folder = mkdtempSync(join(tmpdir(), "unikiln-cut-"));
  const filter = { ...recordingTo(log), onReady: () => runChecked(["cp", volume, base]) };
  const events = (): Event[] => parseLog(readFileSync(descriptorPath(log.fd)));

  async function* cuts(count: number, from: number): ReturnType<Recording["cuts"]> {
    const [all, random] = [events(), uniforms(1)];
    const first = all.findIndex(({ logEnd }) => logEnd >= from) + 1;
    const points = Array.from({ length: count }, () => first + Math.floor(random() * (all.length - first)));
    for await (const cut of afterCuts(base, all, points, random)) {
      rmSync(folder, { recursive: true });
      await withVolume(cut.volume, "write", (it) =>
        it.tool(["recover"]).then(() => it.tool(["get", "/", folder])),
      );
      await expectClean(cut.volume);
      yield { folder, logEnd: cut.logEnd };
    }
  }

  try {
    const run: Recording["run"] = (options, act) => withFilteredGuest(options, filter, act);
    await work({ volume, run, logEnd: () => fstatSync(log.fd).size, events, cuts });
  } finally {
    await log.close();
    rmSync(folder, { recursive: true, force: true });
  }
}
