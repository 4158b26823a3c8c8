import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import styles from "./stage-list.module.css";
import { type Stage, stagesOf } from "./stages.ts";

const MARKS: Partial<Record<Stage["status"], string>> = { done: "✓", stopped: "✕" };

export function StageList({ run }: { run: Run }): ReactNode {
  return (
    <ol className={styles.stages} aria-label="Stages">
      {stagesOf(run).map(({ label, status }, index) => (
        <li key={label} data-status={status} aria-current={status === "under way" ? "step" : undefined}>
          <span className={styles.mark} aria-hidden="true">
            {MARKS[status] ?? index + 1}
          </span>
          {label}
          <span className="unseen">: {status}</span>
        </li>
      ))}
    </ol>
  );
}
