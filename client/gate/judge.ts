/** Whether a result lets a CI job go on. `bench` and `submit` share this. The statistics are in core/gate.ts. */
import type { Run } from "../../core/api.ts";
import { BASE_TARGET, type RunSettings } from "../../core/config.ts";
import { type Check, checksOf, type Gated, outcomeOf, unmatchedThresholds } from "../../core/gate.ts";
import { describeChecks } from "../../core/gate-text.ts";
import type { Result } from "../../core/result.ts";
import { hasUnexpectedDifference } from "../../core/soundness.ts";
import { type Builds, describeBuild } from "../../core/summary.ts";

/** The exit code of each status. Three let the job go on without saying that the change is good. */
export const EXIT = { passed: 0, regression: 1, failed: 2, skipped: 0, no_base: 0, no_verdict: 0 } as const;

/** Enough timed pairs to find a change of 20% almost every time: see docs/method.md. */
const TIMED_PAIRS = 20;

/** Gives a gate more pairs than other runs have, unless it only counts, or the number has been chosen. */
export function withGatePairs<Settings extends Partial<RunSettings>>(settings: Settings): Settings {
  return settings.measure === "instructions" ? settings : { pairs: TIMED_PAIRS, ...settings };
}

export interface Policy {
  /** The branch or commit in which a base was looked for. */
  against?: string;
  failOnRegression?: boolean;
  failOnInconclusive?: boolean;
  failOnMissingBase?: boolean;
}

export interface Gate {
  status: keyof typeof EXIT;
  /** Why, in sentences. Absent if nothing was checked. */
  reason?: string;
  checks?: Check[];
  warnings: string[];
}

/** All that is printed at the end. */
export interface Outcome {
  name: string;
  gate: Gate;
  result?: Result;
  builds?: Builds;
  /** What the guest printed before it failed. */
  console?: string;
  /** These two are a service's. */
  url?: string;
  run?: Run;
}

export function judge(
  result: Gated & Pick<Result, "differences" | "partial">,
  policy: Policy,
  builds?: Builds,
): Gate {
  const unchecked = (status: Gate["status"], reason?: string): Gate => ({ status, reason, warnings: [] });
  const { failOnRegression, failOnInconclusive } = policy;
  const hasBase = result.targets.includes(BASE_TARGET);
  if (result.partial) return unchecked("failed", "The run ended before all its samples were taken.");
  if (hasUnexpectedDifference(result))
    return unchecked(
      "failed",
      "The program answers differently on the targets. If that is meant, add --allow-difference.",
    );
  if (policy.against !== undefined && !hasBase) {
    return policy.failOnMissingBase
      ? unchecked("failed", "Nothing to compare. There is no base, so no regression could be found.")
      : unchecked("no_base", "There is no base, so no regression could be found.");
  }
  if (!hasBase && !failOnRegression && !failOnInconclusive) return unchecked("passed");

  const { unknown, unmeasured } = unmatchedThresholds(result);
  if (unknown.length > 0) {
    const names = result.metrics.map(({ name }) => name).join(", ");
    return unchecked(
      "failed",
      `"thresholds" names ${unknown.join(" and ")}, but this run has no such metric. Use time, size, memory or one of: ${names}.`,
    );
  }
  const checks = checksOf(result);
  const reason = describeChecks(checks);
  const warnings = unmeasured.map(
    (name) => `This run did not measure ${name}, so that threshold was not checked.`,
  );
  const gate = (status: Gate["status"], words = reason): Gate => ({
    status,
    reason: words,
    checks,
    warnings,
  });
  const outcome = outcomeOf(checks);
  if (outcome === "cleared") return gate("passed");
  const which = builds?.base
    ? ` This compares ${describeBuild(builds.build)} with its base, ${describeBuild(builds.base)}.`
    : "";
  if (outcome === "regression")
    return failOnRegression
      ? gate("regression", reason + which)
      : gate("passed", `This would fail with --fail-on-regression. ${reason}`);
  if (failOnInconclusive) return gate("failed");
  return gate(failOnRegression ? "no_verdict" : "passed");
}
