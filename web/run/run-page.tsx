"use client";

import { type ReactNode, useEffect } from "react";
import { hasEnded, type Run } from "../../core/api.ts";
import { explainMeasures, summarize } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { isUnknownId } from "../lib/client.ts";
import { Sharing } from "../sharing/sharing.tsx";
import { RunBadge } from "../ui/badge.tsx";
import { Alert, Failed, Loading, NotFound } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Live } from "./live.tsx";
import { Report } from "./report.tsx";
import styles from "./run.module.css";
import { suiteOf } from "./stages.ts";
import { Stopped } from "./stopped.tsx";
import { type Log, useRun } from "./use-run.ts";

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
          <Time at={run.createdAt} />
        </span>
      </p>
      <h1 aria-live="polite" data-long={text.length > LONG_HEADLINE}>
        {text}
      </h1>
      {meaning && <p className="muted">{meaning}</p>}
    </header>
  );
}

function Body({ run, log }: { run: Run; log: Log }): ReactNode {
  if (run.result) return <Report run={run} result={run.result} log={log} />;
  return hasEnded(run.state) ? <Stopped run={run} log={log} /> : <Live run={run} log={log} />;
}

export function RunPage({ id }: { id: string }): ReactNode {
  const { run, log, disconnected, error } = useRun(id);
  useProjectOf(run?.build);
  const title = run && `${run.build.name}: ${run.state} · Unikiln`;
  useEffect(() => {
    if (title) document.title = title;
  }, [title]);

  if (isUnknownId(error)) return <NotFound what="run" />;
  return (
    <div className={styles.page}>
      {error !== undefined && <Failed error={error} onRetry={() => location.reload()} />}
      {disconnected && (
        <Alert>
          Unikiln does not answer. Check that <code>unikiln up</code> is running: this page keeps trying.
        </Alert>
      )}
      {run ? <Heading run={run} /> : <h1 className="unseen">Run</h1>}
      {run ? <Body run={run} log={log} /> : error === undefined && <Loading what="the run" />}
      {run && hasEnded(run.state) && <Sharing run={run} />}
    </div>
  );
}
