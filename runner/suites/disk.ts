/** fio on a fresh volume. catalog/fio/jobs.fio has its four jobs, which all bypass the guest's cache. */
import { RATE } from "./load-suite.ts";
import { selfTimed } from "./self-timed.ts";
import type { Suite } from "./suite.ts";

/** Fields of fio's terse output, version 3, from 0. A direction has its KiB, KiB/s, operations a second and ms. */
const [NAME, ERROR, READS, WRITES] = [2, 4, 5, 46];

/** By each job's name: its direction, and how many KiB one unit of its figure is. */
const JOBS: Record<string, [direction: number, unitKib: number]> = {
  random_reads: [READS, 4],
  synced_writes: [WRITES, 4],
  sequential_read: [READS, 1 / 1024],
  sequential_write: [WRITES, 1 / 1024],
};

/** A job that met an error gives no figure. */
export function parseFio(text: string): Record<string, number> {
  const rows = text.split("\n").filter((line) => line.startsWith("3;fio-"));
  return Object.fromEntries(
    rows.flatMap((row) => {
      const fields = row.split(";");
      const job = Object.entries(JOBS).find(([name]) => name === fields[NAME]);
      if (!job || fields[ERROR] !== "0") return [];
      const [name, [direction, unitKib]] = job;
      return [[name, Number(fields[direction + 1]) / unitKib]];
    }),
  );
}

const BANDWIDTH = { unit: "B/s", better: "higher" } as const;

export const disk: Suite = {
  ...selfTimed(
    "fio",
    [
      { name: "random_reads", label: "random reads of 4 KiB per second", ...RATE },
      { name: "synced_writes", label: "synced writes of 4 KiB per second", ...RATE },
      { name: "sequential_read", label: "sequential reading", ...BANDWIDTH },
      { name: "sequential_write", label: "sequential writing", ...BANDWIDTH },
    ],
    { parse: parseFio, line: (name) => `of fio's for a job "${name}" with no error` },
  ),
  // All that fio prints is figures.
  comparesOutput: false,
  prepare: (settings) => ({ ...settings, volume: settings.volume ?? "/data" }),
};
