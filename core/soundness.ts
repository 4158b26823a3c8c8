/** What a result's samples can be used for. Gates, trends and leaderboards all ask here. */
import type { Difference, Metric, Result } from "./result.ts";

type Measured = Pick<Result, "metrics" | "partial"> & { differences?: Omit<Difference, "excerpts">[] };

/** Whether the program did something else on a baseline, and nobody has said that this is meant. */
export function hasUnexpectedDifference({ differences = [] }: Measured): boolean {
  return differences.some(({ allowed }) => !allowed);
}

/** Whether a target's samples show what it can do, so that they may be set beside those of other runs. */
export function isSound({ hindered = {} }: Pick<Metric, "hindered">, target: string): boolean {
  return !Object.hasOwn(hindered, target);
}

/** Why the headline's speed-ups cannot be ranked, as a clause. Absent if the samples allow it. */
export function whyUnsound({ metrics: [headline], differences = [], partial }: Measured): string | undefined {
  if (partial) return "a failure cut it short";
  if (differences.length > 0) return "its program answered differently on the targets";
  const hindrances = Object.values(headline?.hindered ?? {});
  if (hindrances.includes("contention")) return "other processes were using its guests' cores";
  return hindrances.includes("generator") ? "its load generator was saturated" : undefined;
}
