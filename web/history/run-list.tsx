import Link from "next/link";
import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { describeRevision, hypervisorLabel } from "../lib/figures.tsx";
import { describeOutcome, suiteOf } from "../run/stages.ts";
import { RunBadge } from "../ui/badge.tsx";
import { Prose } from "../ui/prose.tsx";
import { Time } from "../ui/time.tsx";
import styles from "./run-list.module.css";

/** How often a list is fetched again, while its tab is in view. */
export const REFRESH_MS = 3000;

function Row({ run }: { run: Run }): ReactNode {
  const emulated = run.result?.environment.accelerator === "tcg";
  const facts = [
    describeRevision(run.build.revision),
    suiteOf(run),
    hypervisorLabel(run),
    emulated && run.hypervisor !== "qemu-tcg" && "emulated",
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
        <Prose text={describeOutcome(run)} />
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
