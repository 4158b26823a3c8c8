/** Whether a run lets the CI job pass. Only the headline metric counts. */
import type { Run } from "../../core/api.ts";
import type { Result } from "../../core/result.ts";
import { hasUnexpectedDifference } from "../../core/soundness.ts";
import { describeBuild } from "../../core/summary.ts";

/** The exit code of each status. Three let the job go on without saying that the change is good. */
export const EXIT = { passed: 0, regression: 1, failed: 2, skipped: 0, no_base: 0, no_verdict: 0 } as const;

export interface Policy {
  against?: string;
  failOnRegression?: boolean;
  failOnInconclusive?: boolean;
  failOnMissingBase?: boolean;
}

export interface Gate {
  status: keyof typeof EXIT;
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

export function judge(
  run: Pick<Run, "build" | "base">,
  result: Pick<Result, "metrics" | "differences">,
  policy: Policy,
): Gate {
  const gate = (status: Gate["status"], reason?: string): Gate => ({ status, reason, warnings: [] });
  if (hasUnexpectedDifference(result))
    return gate(
      "failed",
      "The program answers differently on the targets. If that is meant, add --allow-difference.",
    );
  if (policy.against !== undefined && !run.base) {
    return policy.failOnMissingBase
      ? gate("failed", "Nothing to compare. There is no base, so no regression could be found.")
      : gate("no_base", "There is no base, so no regression could be found.");
  }
  const [headline] = result.metrics;
  const verdict = headline?.comparisons[0]?.verdict ?? "inconclusive";
  if (verdict === "worse" && policy.failOnRegression) {
    const baseline = run.base ? `its base, ${describeBuild(run.base)}` : "the baseline";
    return gate(
      "regression",
      `The headline metric of ${describeBuild(run.build)} is worse than that of ${baseline}.`,
    );
  }
  if (verdict !== "inconclusive") return gate("passed");
  const reason = ["The headline metric has no verdict, so a regression is not ruled out.", headline?.note]
    .filter(Boolean)
    .join(" ");
  if (policy.failOnInconclusive) return gate("failed", reason);
  return policy.failOnRegression ? gate("no_verdict", reason) : gate("passed");
}
