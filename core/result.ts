import { z } from "zod";
import { Compatibility } from "./compatibility.ts";
import { Profile } from "./profile.ts";
import { SuiteName } from "./suites.ts";

export const Verdict = z.enum(["better", "worse", "equivalent", "inconclusive"]);
export type Verdict = z.infer<typeof Verdict>;

/** The first target against one baseline. A speed-up above 1 always means that the first target wins. */
export const Comparison = z.object({
  baseline: z.string(),
  speedup: z.number(),
  low: z.number(),
  high: z.number(),
  verdict: Verdict,
  /**
   * Present when something held one target back, so that only one end of the interval holds. With `lower` the
   * speed-up is at least `low`, and with `upper` it is at most `high`. The verdict rests on that end alone.
   */
  bound: z.enum(["lower", "upper"]).optional(),
  /** Where two builds are compared: the gate's threshold, on which the verdict then rests in place of the usual 5%. */
  marginPercent: z.number().optional(),
});
export type Comparison = z.infer<typeof Comparison>;

/** What held a target back: a saturated load generator, or other processes on the guest's cores. */
export const Hindrance = z.enum(["generator", "contention"]);
export type Hindrance = z.infer<typeof Hindrance>;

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
  /** It is Unikiln's own words, and quotes nothing from a program. */
  note: z.string().optional(),
  /** The targets whose samples are worse than they could have been, and why. */
  hindered: z.record(z.string(), Hindrance).optional(),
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
  /** What it is called, if it is in no timed pair. */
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

/** The program gave one thing on the first target and another on a baseline, beyond how it varies on each. */
export const Difference = z.object({
  baseline: z.string(),
  of: z.enum(["reply", "output"]),
  /** Whether the verdict stands: the settings allow a difference, or two builds were compared. */
  allowed: z.boolean(),
  /** What the first target and the baseline gave, around where they part. It is users' text, without secrets. */
  excerpts: z.object({ target: z.string(), baseline: z.string() }),
});
export type Difference = z.infer<typeof Difference>;

/** How long a server was loaded. */
export const Timing = z.object({
  /** The measured window, which is the same for every target. */
  windowSeconds: z.number(),
  /** The load before it, which is the same too. */
  warmUpSeconds: z.number(),
  /** The targets whose rate was still changing when the search for a warm-up reached its limit. */
  unsettled: z.array(z.string()),
});
export type Timing = z.infer<typeof Timing>;

/** The name of the metric that counts instructions. Its label says for what. */
export const COUNT_METRIC = "instructions";
export const COUNT_UNIT = "instructions";

/** How much load a server took for a count. It is the same for every boot of every target. */
export const CountedLoad = z.object({
  /** What one is called, such as "request". */
  operation: z.string(),
  warmUpOperations: z.int(),
  operations: z.int(),
});
export type CountedLoad = z.infer<typeof CountedLoad>;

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
  differences: z.array(Difference).optional(),
  timing: Timing.optional(),
  counting: CountedLoad.optional(),
  /** A sample failed, and these are the ones before it. They have no comparisons, and are never gated or ranked. */
  partial: z.boolean().optional(),
  sweep: z.array(Curve).optional(),
  profile: Profile.optional(),
  /** That of the base, where two builds were compared. */
  baseProfile: Profile.optional(),
  /** Those of Linux, by target. */
  baselineProfiles: z.record(z.string(), Profile).optional(),
  /** By metric, the change in percent beyond which a gate fails. */
  thresholds: z.record(z.string(), z.number()).optional(),
  port: z.int().optional(),
  /** Its method and path. */
  request: z.string().optional(),
  /** In place of that, the requests of a mix. core/mix.ts names the metrics of each. */
  requests: z
    .array(z.object({ name: z.string().optional(), method: z.string(), path: z.string(), weight: z.int() }))
    .optional(),
  /** What a reader must know to trust the figures, such as a system call that the unikernel lacks. */
  warnings: z.array(z.string()),
  /** Those of `warnings` that quote nothing of the program, its settings or its replies. Only these are published. */
  publicWarnings: z.array(z.string()).optional(),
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
