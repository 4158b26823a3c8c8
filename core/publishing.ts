/** The API's bodies for what anyone may read: published runs and the leaderboards. */
import { z } from "zod";
import { NewPublication, Publication, Sha256, Slug, Time } from "./api.ts";
import { Accelerator } from "./result.ts";
import { SharedSettings } from "./settings/index.ts";
import { SharedResult } from "./shared-result.ts";

export const PublicationChange = NewPublication.extend({
  /**
   * The publication as the caller last read it, or null for none. If it is no longer that, nothing changes.
   * Without this, the request replaces whatever there is.
   */
  replaces: Publication.nullable().optional(),
});
export type PublicationChange = z.input<typeof PublicationChange>;

/** A run as strangers see it. Of the settings, the log and the image, it has only what its publisher chose. */
export const SharedRun = z.object({
  slug: Slug,
  title: z.string(),
  project: z.string(),
  commit: z.string().nullable(),
  /** The build that it was compared with, in place of Linux. */
  base: z.object({ commit: z.string().nullable() }).nullable(),
  measuredAt: Time,
  result: SharedResult,
  settings: SharedSettings.nullable(),
  hasLog: z.boolean(),
  image: z.object({ size: z.int(), sha256: Sha256 }).nullable(),
});
export type SharedRun = z.infer<typeof SharedRun>;

const Speedup = z.object({ speedup: z.number(), low: z.number(), high: z.number() });
export type Speedup = z.infer<typeof Speedup>;

/** One target's figures from one published run. */
export const Standing = Speedup.extend({
  slug: Slug,
  value: z.number(),
  unit: z.string(),
  memoryBytes: z.number().nullable(),
  bootMs: z.number().nullable(),
  sizeBytes: z.number().nullable(),
  /** How many times as many instructions Linux executed, if the run counted them. It does not bear on a rank. */
  instructions: Speedup.nullable(),
});
export type Standing = z.infer<typeof Standing>;

export const Machine = z.object({ hardware: z.string().max(1000), accelerator: Accelerator });
export type Machine = z.infer<typeof Machine>;

export const BoardKey = Machine.extend({
  suite: z.string().max(100),
  suiteVersion: z.coerce.number<number>().int().min(1).max(1e6),
});
export type BoardKey = z.infer<typeof BoardKey>;

export const Boards = z.object({ applications: z.array(BoardKey), kernels: z.array(Machine) });
export type Boards = z.infer<typeof Boards>;

/** An entry's rank is one more than the number whose whole interval lies above its own. */
const Place = z.object({ rank: z.int(), tied: z.boolean() });
export type Place = z.infer<typeof Place>;

export const ApplicationBoard = z.object({
  total: z.int(),
  entries: z.array(Standing.extend({ ...Place.shape, title: z.string(), project: z.string() })),
});
export type ApplicationBoard = z.infer<typeof ApplicationBoard>;

export const KernelBoard = z.object({
  workloads: z.array(z.object({ name: z.string(), suite: z.string(), suiteVersion: z.int() })),
  entries: z.array(
    z.object({
      kernel: z.string(),
      /** Set for an uploaded kernel, which is unverified: nothing shows that it ran the standard program. */
      project: z.string().nullable(),
      /** The geometric mean, and its place. Null while a workload is missing. */
      overall: Speedup.extend(Place.shape).nullable(),
      /** The geometric mean of its speed-ups in instructions. Null unless each of its standings has one. */
      instructions: Speedup.nullable(),
      /** In the order of `workloads`. */
      standings: z.array(Standing.nullable()),
    }),
  ),
});
export type KernelBoard = z.infer<typeof KernelBoard>;

/** Sorts by speed-up, and ties the entries whose intervals overlap. */
export function ranked<Entry extends Speedup>(entries: Entry[], limit = entries.length): (Entry & Place)[] {
  return entries
    .toSorted((a, b) => b.speedup - a.speedup)
    .slice(0, limit)
    .map((entry) => ({
      ...entry,
      rank: entries.reduce((rank, { low }) => (low > entry.high ? rank + 1 : rank), 1),
      tied: entries.some((other) => other !== entry && other.low <= entry.high && other.high >= entry.low),
    }));
}

/** Its interval joins the ends of the parts' own, so it errs on the wide side. */
export function geometricMean(parts: Speedup[]): Speedup {
  const mean = (key: keyof Speedup): number =>
    Math.exp(parts.reduce((sum, part) => sum + Math.log(part[key]), 0) / parts.length);
  return { speedup: mean("speedup"), low: mean("low"), high: mean("high") };
}
