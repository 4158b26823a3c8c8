import { z } from "zod";
import { Compatibility } from "./compatibility.ts";
import { SuiteName } from "./config.ts";
import { Profile } from "./profile.ts";

export const Verdict = z.enum(["better", "worse", "equivalent", "inconclusive"]);
export type Verdict = z.infer<typeof Verdict>;

/** The first target against one baseline. A speed-up above 1 always means that the first target wins. */
export const Comparison = z.object({
  baseline: z.string(),
  speedup: z.number(),
  low: z.number(),
  high: z.number(),
  verdict: Verdict,
});
export type Comparison = z.infer<typeof Comparison>;

export const Metric = z.object({
  name: z.string(),
  /** The name as words that fit in a sentence, such as "requests per second". */
  label: z.string(),
  unit: z.string(),
  better: z.enum(["higher", "lower"]),
  /** Values by target, in the order taken: equal indices form a pair. */
  samples: z.record(z.string(), z.array(z.number())),
  /** Empty for sizes, which have no interval, and where `note` says why there is none. */
  comparisons: z.array(Comparison),
  note: z.string().optional(),
  /** It only fills out another metric, so it belongs in tables and needs no chart. */
  detail: z.boolean().optional(),
});
export type Metric = z.infer<typeof Metric>;

export const Accelerator = z.enum(["kvm", "tcg", "xen"]);
export type Accelerator = z.infer<typeof Accelerator>;

export const RunEnvironment = z.object({
  accelerator: Accelerator,
  /** The hypervisor was itself in a virtual machine. Such a run is never ranked. */
  nested: z.boolean().optional(),
  /** The host's kernel served every guest's network device. */
  vhost: z.boolean().optional(),
  hypervisor: z.string(),
  machine: z.string(),
  hostCpu: z.string(),
  cpus: z.int(),
  memoryMib: z.int(),
  /** Versions by part: unikiln, qemu, linux, wrk. */
  versions: z.record(z.string(), z.string()),
});
export type RunEnvironment = z.infer<typeof RunEnvironment>;

/** The evidence behind one sample. */
export const RawSample = z.object({
  pair: z.int(),
  target: z.string(),
  /** What it is called, if it is in no pair. */
  label: z.string().optional(),
  commands: z.array(z.array(z.string())),
  console: z.string(),
  output: z.string(),
});
export type RawSample = z.infer<typeof RawSample>;

/** Requests a second against connections, from one boot. It has no interval. */
export const Curve = z.object({
  target: z.string(),
  form: z.string().optional(),
  keepAlive: z.boolean(),
  points: z.array(z.object({ connections: z.int(), rate: z.number() })),
  /** Where it ended early, and why. */
  failure: z.object({ connections: z.int(), reason: z.string() }).optional(),
});
export type Curve = z.infer<typeof Curve>;

export const Result = z.object({
  suite: SuiteName,
  /** Figures of different versions are not to be compared. */
  suiteVersion: z.int().optional(),
  /** Whether the load and the guest's memory were the suite's own. Only such runs are ranked. */
  standard: z.boolean().optional(),
  targets: z.array(z.string()),
  /** Which of them is another system's image. */
  foreign: z.string().optional(),
  environment: RunEnvironment,
  /** The suite's headline metric comes first. */
  metrics: z.array(Metric).min(1),
  sweep: z.array(Curve).optional(),
  profile: Profile.optional(),
  port: z.int().optional(),
  /** Its method and path. */
  request: z.string().optional(),
  /** What a reader must know to trust the figures, such as a saturated generator. */
  warnings: z.array(z.string()),
  /** Of all the unikernel's samples. Absent if it was no target. */
  compatibility: Compatibility.optional(),
  raw: z.array(RawSample),
});
export type Result = z.infer<typeof Result>;

/** Where a run stands. It counts samples, and the steps of a sweep or a bisection. */
export const Progress = z.object({
  stage: z.enum(["preparing", "discovering", "sampling"]),
  suite: SuiteName.optional(),
  accelerator: Accelerator.optional(),
  done: z.int(),
  total: z.int(),
  pairs: z.int().optional(),
  secondsLeft: z.int().optional(),
  headline: Metric.pick({ name: true, label: true, unit: true, better: true, samples: true }).optional(),
});
export type Progress = z.infer<typeof Progress>;
