import type { ReactNode } from "react";
import type { Run, State } from "../../core/api.ts";
import { checksOf, outcomeOf } from "../../core/gate.ts";
import type { Verdict } from "../../core/result.ts";
import styles from "./badge.module.css";

type Subject = State | Verdict | "regression";
type Tone = "good" | "bad" | "caution" | "plain" | "active";

const BADGES: Record<Subject, [label: string, tone: Tone]> = {
  waiting: ["Building", "active"],
  queued: ["Queued", "active"],
  running: ["Running", "active"],
  cancelling: ["Cancelling", "plain"],
  succeeded: ["Measured", "plain"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "plain"],
  better: ["▲ Better", "good"],
  worse: ["▼ Worse", "bad"],
  regression: ["▼ Regression", "bad"],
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

/** A gate's regression, or else the headline verdict where there is one, or else the state. */
export function RunBadge({ run: { base, result, state } }: { run: Run }): ReactNode {
  if (base && result?.thresholds && outcomeOf(checksOf(result)) === "regression")
    return <Badge of="regression" />;
  return <Badge of={result?.metrics[0]?.comparisons[0]?.verdict ?? state} />;
}
