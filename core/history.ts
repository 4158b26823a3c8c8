/** The API's bodies for a project's figures over time. */
import { z } from "zod";
import { Cursor, Id, InProject, Name, Time } from "./api.ts";
import { Accelerator, Comparison, type RunEnvironment } from "./result.ts";

/** One metric of one program, on one kind of machine. Only figures within a series may be compared. */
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
});
export type Series = z.infer<typeof Series>;

export const Point = z.object({
  run: Id,
  at: Time,
  commit: z.string().nullable(),
  branch: z.string().nullable(),
  /** The estimate and its 95% interval. A size has no interval, so all three are the same. */
  value: z.number(),
  low: z.number(),
  high: z.number(),
  comparison: Comparison.nullable(),
  /** The run was paired with a base build, and was worse. */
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

/** What a run's guests ran on. Figures from different classes are never ranked or charted together. */
export function hardwareClass(
  on: Pick<RunEnvironment, "hostCpu" | "cpus" | "hypervisor" | "machine" | "vhost">,
): string {
  const machine = `${on.hypervisor === "qemu" ? "" : `${on.hypervisor} `}${on.machine}`;
  return `${on.hostCpu}, ${on.cpus} vCPU, ${machine}${on.vhost ? ", vhost-net" : ""}`;
}
