/** Whether a run lets the CI job pass. Only the headline metric counts. */
import type { Run } from "../../core/api.ts";
import type { Result } from "../../core/result.ts";

export const EXIT = { passed: 0, regression: 1, failed: 2 } as const;

export interface Policy {
  against?: string;
  failOnRegression?: boolean;
  failOnInconclusive?: boolean;
  failOnMissingBase?: boolean;
}

export interface Gate {
  status: keyof typeof EXIT | "skipped";
  /** Why, unless it simply passed. */
  reason?: string;
  warnings: string[];
}

/** All that is printed at the end. */
export interface Outcome {
  name: string;
  gate: Gate;
  url?: string;
  run?: Run;
  result?: Result;
}

export function judge(run: Pick<Run, "base">, result: Pick<Result, "metrics">, policy: Policy): Gate {
  if (policy.against !== undefined && !run.base) {
    const reason = "There is no base, so no regression could be found.";
    return policy.failOnMissingBase
      ? { status: "failed", reason, warnings: [] }
      : { status: "passed", warnings: [reason] };
  }
  const verdict = result.metrics[0]?.comparisons[0]?.verdict ?? "inconclusive";
  if (verdict === "worse" && policy.failOnRegression) {
    return {
      status: "regression",
      reason: `The headline metric is worse than ${run.base ? "the base's" : "the baseline's"}.`,
      warnings: [],
    };
  }
  if (verdict !== "inconclusive") return { status: "passed", warnings: [] };
  const reason = "The headline metric has no verdict, so a regression is not ruled out.";
  if (policy.failOnInconclusive) return { status: "failed", reason, warnings: [] };
  return { status: "passed", warnings: policy.failOnRegression ? [reason] : [] };
}
