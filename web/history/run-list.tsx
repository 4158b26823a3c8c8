import Link from "next/link";
import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { summarize } from "../../core/summary.ts";
import { shortCommit } from "../lib/figures.tsx";
import { describeStage, suiteOf } from "../run/stages.ts";
import { RunBadge } from "../ui/badge.tsx";
import { Prose } from "../ui/prose.tsx";
import { Time } from "../ui/time.tsx";
import styles from "./run-list.module.css";

/** How often a list is fetched again, while its tab is in view. */
export const REFRESH_MS = 3000;

function outcome(run: Run): string {
  if (run.result) return summarize(run.result, run);
  if (run.state === "cancelled") return "Cancelled before it had a result.";
  return run.error?.message ?? describeStage(run);
}

function Row({ run }: { run: Run }): ReactNode {
  const emulated = run.result?.environment.accelerator === "tcg";
  const { branch, commit } = run.build.revision;
  const facts = [
    branch,
    commit && shortCommit(commit),
    suiteOf(run),
    emulated && "emulated",
    run.publication && "published",
  ].filter(Boolean);
  return (
    <li className={styles.run}>
      <Link href={`/runs/${run.id}`} prefetch={false}>
        {run.build.name}
      </Link>
      <span className={styles.badge}>
        <RunBadge run={run} />
      </span>
      <p className={styles.outcome}>
        <Prose text={outcome(run)} />
      </p>
      <p className={styles.facts}>
        {facts.map((fact) => `${fact} · `)}
        <Time at={run.createdAt} />
      </p>
    </li>
  );
}

export function RunList({ runs }: { runs: Run[] }): ReactNode {
  return (
    <ul className={styles.list} aria-label="Runs">
      {runs.map((run) => (
        <Row key={run.id} run={run} />
      ))}
    </ul>
  );
}
