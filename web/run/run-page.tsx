"use client";

import Link from "next/link";
import { type ReactNode, useEffect } from "react";
import { hasEnded, type Run } from "../../core/api.ts";
import { explainMeasures, summarize } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { client, isUnknownId } from "../lib/client.ts";
import { hypervisorLabel } from "../lib/figures.tsx";
import { Sharing } from "../sharing/sharing.tsx";
import { RunBadge } from "../ui/badge.tsx";
import { Loading, NotFound } from "../ui/states.tsx";
import { Live } from "./live.tsx";
import { Origin } from "./origin.tsx";
import { Report } from "./report.tsx";
import styles from "./run.module.css";
import { suiteOf } from "./stages.ts";
import { Stopped } from "./stopped.tsx";
import { type Log, useJob, WatchFailure } from "./use-job.tsx";

/** An answer of more characters than this is set in smaller type. */
const LONG_HEADLINE = 130;

function headline(run: Run): string {
  if (run.result) return summarize(run.result, run);
  if (run.state === "cancelled") return "This run was cancelled";
  if (run.state === "failed") return run.build.image ? "This run failed" : "No image could be built";
  return "Benchmark in progress";
}

function Heading({ run }: { run: Run }): ReactNode {
  const suite = suiteOf(run);
  const text = headline(run);
  const meaning = run.result && explainMeasures(run.result);
  return (
    <header className={styles.heading}>
      <p className="row">
        <strong>{run.build.name}</strong>
        <RunBadge run={run} />
        <span className="muted small">
          {suite && `${suite} suite · `}
          {hypervisorLabel(run)}
        </span>
      </p>
      <h1 aria-live="polite" data-long={text.length > LONG_HEADLINE}>
        {text}
      </h1>
      {meaning && <p className="muted">{meaning}</p>}
      <Origin
        build={run.build}
        job={run}
        more={[
          <Link key="build" href={`/builds/${run.build.id}`} prefetch={false}>
            Its build
          </Link>,
          run.matrix && (
            <Link href={`/matrix/${run.matrix}`} prefetch={false}>
              Its matrix of hypervisors
            </Link>
          ),
        ]}
      />
    </header>
  );
}

function Body({ run, log }: { run: Run; log: Log }): ReactNode {
  if (run.result) return <Report run={run} result={run.result} log={log} />;
  return hasEnded(run.state) ? <Stopped run={run} log={log} /> : <Live run={run} log={log} />;
}

const watchRun = client.watchRun.bind(client);

export function RunPage({ id }: { id: string }): ReactNode {
  const watch = useJob(id, watchRun);
  const { job: run, log, error } = watch;
  useProjectOf(run?.build.project);
  const title = run && `${run.build.name}: ${run.state} · Unikiln`;
  useEffect(() => {
    if (title) document.title = title;
  }, [title]);

  if (isUnknownId(error)) return <NotFound what="run" />;
  return (
    <div className={styles.page}>
      <WatchFailure of={watch} />
      {run ? <Heading run={run} /> : <h1 className="unseen">Run</h1>}
      {run ? <Body run={run} log={log} /> : error === undefined && <Loading what="the run" />}
      {run && hasEnded(run.state) && <Sharing run={run} />}
    </div>
  );
}
