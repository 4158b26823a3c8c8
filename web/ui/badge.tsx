import type { ReactNode } from "react";
import type { Run, State } from "../../core/api.ts";
import { type Check, checksOf, outcomeOf } from "../../core/gate.ts";
import type { Verdict } from "../../core/result.ts";
import { isBuilding } from "../run/stages.ts";
import styles from "./badge.module.css";

type Subject = State | Verdict | "building" | "passed" | "regression";
type Tone = "good" | "bad" | "caution" | "plain" | "active";

const BADGES: Record<Subject, [label: string, tone: Tone]> = {
  waiting: ["Waiting", "active"],
  building: ["Building", "active"],
  queued: ["Queued", "active"],
  running: ["Running", "active"],
  cancelling: ["Cancelling", "plain"],
  succeeded: ["Measured", "plain"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  better: ["▲ Better", "good"],
  worse: ["▼ Worse", "bad"],
  regression: ["▼ Regression", "bad"],
  passed: ["Passed", "good"],
  equivalent: ["Equivalent", "plain"],
  inconclusive: ["Inconclusive", "caution"],
};

export function Badge({ of }: { of: Subject }): ReactNode {
  const [label, tone] = BADGES[of];
  return (
    <span className={styles.badge} data-tone={tone}>
      {label}
    </span>
  );
}

const GATE_BADGES: Record<Check["outcome"], Subject> = {
  regression: "regression",
  cleared: "passed",
  unsettled: "inconclusive",
};

/** A gate's outcome, or else the headline verdict where there is one, or else the state. */
export function RunBadge({ run }: { run: Run }): ReactNode {
  const { base, result, state } = run;
  if (state === "waiting") return <Badge of={isBuilding(run) ? "building" : "queued"} />;
  if (base && result?.thresholds) return <Badge of={GATE_BADGES[outcomeOf(checksOf(result))]} />;
  return <Badge of={result?.metrics[0]?.comparisons[0]?.verdict ?? state} />;
}
