/** The API's bodies for a project's figures over time. */
import { z } from "zod";
import { Build, Commit, Conditions, Cursor, Id, InProject, Lineage, Name, NewBuild, Time } from "./api.ts";
import { Accelerator, Comparison, type RunEnvironment } from "./result.ts";
import { describeSetting, settingOfCondition } from "./settings/effects.ts";

/** One metric of one program, on one kind of machine and under one set of conditions. Only figures within a series may be compared. */
export const Series = z.object({
  id: Id,
  program: z.string(),
  suite: z.string(),
  suiteVersion: z.int(),
  target: z.string(),
  metric: z.string(),
  label: z.string(),
  unit: z.string(),
  better: z.enum(["higher", "lower"]),
  headline: z.boolean(),
  hardware: z.string(),
  accelerator: Accelerator,
  /** A long value is cut, and ends in its hash. */
  conditions: Conditions,
});
export type Series = z.infer<typeof Series>;

export const Point = z.object({
  run: Id,
  /** When it was asked for. Points are in the order of their commits, and not of this. */
  at: Time,
  commit: z.string().nullable(),
  branch: z.string().nullable(),
  pullRequest: z.int().nullable(),
  /** The estimate and its 95% interval. A size has no interval, so all three are the same. */
  value: z.number(),
  low: z.number(),
  high: z.number(),
  comparison: Comparison.nullable(),
  /** The build that `comparison` is with, if the run was paired. */
  base: z.object({ name: z.string(), commit: z.string().nullable() }).nullable(),
  /** The run was paired with an earlier build of the same program, and was worse. */
  regression: z.boolean(),
});
export type Point = z.infer<typeof Point>;

export const PointQuery = InProject.extend({
  series: Id,
  branch: Name.optional(),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  cursor: Cursor.optional(),
});
export type PointQuery = z.infer<typeof PointQuery>;

export const MAX_BASE_COMMITS = 2000;

/** A build that is about to be submitted, and where to look for its base. */
export const BaseQuery = NewBuild.pick({ settings: true, secretEnv: true }).extend({
  name: Name,
  /** The nearest comes first. The ancestors that the service knows them to have follow. */
  commits: z.array(Commit).max(MAX_BASE_COMMITS),
  /** Where none of those has a build, this branch's newest commit stands in. */
  branch: z
    .strictObject({
      name: Name,
      /** Leaves out the commits that were made later. */
      notAfter: Lineage.shape.committedAt.optional(),
      /** Leaves out this commit and those that follow it. */
      before: Commit.optional(),
    })
    .optional(),
});
export type BaseQuery = z.infer<typeof BaseQuery>;

export const FoundBase = z.object({
  build: Build.nullable(),
  /** Whether it was found through `commits`. */
  isAncestor: z.boolean(),
  /** The conditions in which it differs from the new build. */
  differences: z.array(z.string()),
});
export type FoundBase = z.infer<typeof FoundBase>;

/** A guest's memory unless a setting says otherwise. An image of over 64 MiB gets more. */
export const STANDARD_MEMORY_MIB = 512;

/** The conditions that are no setting. */
const OTHER_CONDITIONS: Record<string, string> = {
  secretEnv: "secret variables",
  nested: "nested hypervisor",
};

/** A condition's name as words that fit in a sentence. */
export function conditionLabel(name: string): string {
  const declared = settingOfCondition(name);
  return declared ? describeSetting(declared) : (OTHER_CONDITIONS[name] ?? name);
}

function withSortedKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Equal values give equal text. A condition that is not stated has its default. */
export function conditionText(value: unknown = "default"): string {
  return typeof value === "string" ? value : JSON.stringify(value, withSortedKeys);
}

/** "connections: 64, path: /cart", or "standard conditions". */
export function describeConditions(conditions: Conditions): string {
  const parts = Object.entries(conditions).map(
    ([name, value]) => `${conditionLabel(name)}: ${conditionText(value)}`,
  );
  return parts.sort().join(", ") || "standard conditions";
}

export function differingConditions(a: Conditions, b: Conditions): string[] {
  return Object.keys({ ...a, ...b }).filter((name) => conditionText(a[name]) !== conditionText(b[name]));
}

/** What a run's guests ran on. Figures from different classes are never ranked or charted together. */
export function hardwareClass(
  on: Pick<RunEnvironment, "hostCpu" | "cpus" | "hypervisor" | "machine" | "vhost">,
): string {
  const machine = `${on.hypervisor === "qemu" ? "" : `${on.hypervisor} `}${on.machine}`;
  return `${on.hostCpu}, ${on.cpus} vCPU, ${machine}${on.vhost ? ", vhost-net" : ""}`;
}
