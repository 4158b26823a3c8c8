import type { ReactNode } from "react";
import { hasEnded, type Run } from "../../core/api.ts";
import styles from "./stage-list.module.css";
import { STAGES, stageOf } from "./stages.ts";

type Status = "done" | "under way" | "stopped" | "not reached";

const MARKS: Partial<Record<Status, string>> = { done: "✓", stopped: "✕" };

function statusOf(run: Run, index: number): Status {
  if (index !== stageOf(run)) return index < stageOf(run) ? "done" : "not reached";
  return hasEnded(run.state) ? "stopped" : "under way";
}

export function StageList({ run }: { run: Run }): ReactNode {
  return (
    <ol className={styles.stages} aria-label="Stages">
      {STAGES.map(({ name, label }, index) => {
        const status = statusOf(run, index);
        return (
          <li key={name} data-status={status} aria-current={status === "under way" ? "step" : undefined}>
            <span className={styles.mark} aria-hidden="true">
              {MARKS[status] ?? index + 1}
            </span>
            {label}
            <span className="unseen">: {status}</span>
          </li>
        );
      })}
    </ol>
  );
}
