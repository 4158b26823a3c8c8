/** What workers and the API say to each other. A delivery carries only an id: the rest takes a worker's key. */
import { z } from "zod";
import { BuildOverrides, Failure, Id, RunOverrides, Sha256 } from "./api.ts";
import { ImageDetails } from "./build.ts";
import { Environment, HypervisorName } from "./config.ts";
import { Progress, Result } from "./result.ts";
import { Sbom } from "./sbom.ts";

export const JobKind = z.enum(["build", "run"]);
export type JobKind = z.infer<typeof JobKind>;

/** How often a worker says that it is there. */
export const PRESENCE_SECONDS = 10;

/** What a worker says of its machine. A builder has no hypervisors and no accelerator. */
export const WorkerProfile = z.object({
  hardware: z.string().max(300),
  hypervisors: z.array(HypervisorName).max(100),
  accelerator: z.enum(["kvm", "tcg", "xen"]).nullable(),
});
export type WorkerProfile = z.infer<typeof WorkerProfile>;

/** Builders share a queue, and so do runners that offer the same hypervisors. */
export function queueName(kind: JobKind, hypervisors: string[]): string {
  return kind === "build" ? kind : [kind, ...[...new Set(hypervisors)].sort()].join(".");
}

export const Delivery = z.object({ id: Id });
export type Delivery = z.infer<typeof Delivery>;

/** What a worker with no Redis is told: its key's kind, and a job to claim if there is one. */
export const NextJob = z.object({ kind: JobKind, id: Id.nullable() });
export type NextJob = z.infer<typeof NextJob>;

/** A file that a job may fetch. `storedAt` is when the service first saw these bytes. */
export const JobFile = z.object({ sha256: Sha256, storedAt: z.iso.datetime() });
export type JobFile = z.infer<typeof JobFile>;

export const BuildTask = z.object({
  kind: z.literal("build"),
  input: z.union([
    z.object({ file: JobFile, name: z.string() }),
    z.object({ catalog: z.string() }),
    z.object({ reference: z.string() }),
  ]),
  files: z.array(z.object({ file: JobFile, path: z.string() })),
  settings: BuildOverrides,
  project: Id,
  /** The owner of the cache to use. Like the secrets, it is added when the job is claimed. */
  cache: z.string().optional(),
  /** The settings of the run that asked for the build, which slimming follows. */
  workload: RunOverrides.optional(),
  /** The project's build secrets, and its logins by registry. */
  secrets: Environment,
  registries: Environment,
  /** For the guests that slimming boots: the build's secret variables, and the most memory that one may have. */
  guests: z.object({ env: Environment, maxMemoryMib: z.int() }).optional(),
});
export type BuildTask = z.infer<typeof BuildTask>;

export const RunTask = z.object({
  kind: z.literal("run"),
  image: JobFile,
  /** An image to compare with, in place of Linux. */
  base: JobFile.optional(),
  /** The image of `settings.loadBuild`. */
  loadImage: JobFile.optional(),
  settings: RunOverrides,
  /** The files of `settings.foreign`, by the ids of their uploads. */
  uploads: z.record(z.string(), JobFile).optional(),
  /** The project's secrets. */
  env: Environment,
  headers: Environment,
  /** The secret variables of `base`, in place of `env`. */
  baseEnv: Environment.optional(),
});
export type RunTask = z.infer<typeof RunTask>;

export const Task = z.discriminatedUnion("kind", [BuildTask, RunTask]);
export type Task = z.infer<typeof Task>;

export const Claim = z.discriminatedUnion("answer", [
  z.object({ answer: z.literal("granted"), attempt: z.int(), leaseSeconds: z.number(), task: Task }),
  /** Other work has the machine: ask again. */
  z.object({ answer: z.literal("busy") }),
  /** The job is not queued, so this delivery is stale, repeated or forged. */
  z.object({ answer: z.literal("gone") }),
]);
export type Claim = z.infer<typeof Claim>;

export const MAX_CACHE_OWNERS = 1000;

/** The owners of folders in a builder's cache. A builder sends all of its own, and gets back those that must go. */
export const CacheOwners = z.object({ owners: z.array(z.string().max(255)).max(MAX_CACHE_OWNERS) });
export type CacheOwners = z.infer<typeof CacheOwners>;

export const MAX_LINE_LENGTH = 4096;
export const MAX_LINES_PER_HEARTBEAT = 200;

/** Renews the lease. `linesBefore` counts the attempt's earlier lines, so that a repeat stores none twice. */
export const Heartbeat = z.object({
  linesBefore: z.int().min(0).max(1e9),
  lines: z.array(z.string().max(MAX_LINE_LENGTH)).max(MAX_LINES_PER_HEARTBEAT),
  progress: Progress.optional(),
});
export type Heartbeat = z.infer<typeof Heartbeat>;

export const HeartbeatReply = z.object({ cancel: z.boolean() });
export type HeartbeatReply = z.infer<typeof HeartbeatReply>;

export const Report = z.discriminatedUnion("outcome", [
  /** The image was sent beforehand. `runDefaults` is what the input says about benchmarking it. */
  z.object({
    outcome: z.literal("built"),
    runDefaults: RunOverrides,
    details: ImageDetails.optional(),
    sbom: Sbom.optional(),
  }),
  z.object({ outcome: z.literal("measured"), result: Result }),
  /** `partial` holds the samples that a run had taken before it failed. */
  z.object({ outcome: z.literal("failed"), error: Failure, partial: Result.optional() }),
  /** The work has stopped unfinished, because it was cancelled or the worker is shutting down. */
  z.object({ outcome: z.literal("stopped") }),
]);
export type Report = z.infer<typeof Report>;
