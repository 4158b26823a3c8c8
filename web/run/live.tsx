import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { RunSettings } from "../../core/config.ts";
import type { Progress } from "../../core/result.ts";
import { describeAccelerator, metricLabel } from "../../core/summary.ts";
import { ForMembers } from "../account/session.tsx";
import { Medians, SamplesChart } from "../charts/samples-chart.tsx";
import { client } from "../lib/client.ts";
import { DrainNotice, useQueue } from "../queue/queue-state.tsx";
import { RequestButton } from "../ui/form.tsx";
import { LogCard } from "./log.tsx";
import styles from "./run.module.css";
import { StageList } from "./stage-list.tsx";
import { describeOutcome, isQueued } from "./stages.ts";
import type { Log } from "./use-job.tsx";

function SamplesSoFar({ run, progress }: { run: Run; progress: Progress }): ReactNode {
  const { headline, total, pairs, accelerator } = progress;
  if (!headline) return null;
  // The database does not keep the order of keys.
  const asked: string[] = RunSettings.shape.targets.parse(run.settings.targets);
  const targets = [...new Set([...asked, ...Object.keys(headline.samples)])].filter(
    (it) => it in headline.samples,
  );
  return (
    <section className={`card stack ${styles.headline}`}>
      <h2>{metricLabel(headline)}, so far</h2>
      <Medians metric={headline} targets={targets} builds={run} />
      <SamplesChart metric={headline} targets={targets} pairs={pairs ?? Math.ceil(total / targets.length)} />
      <p className="muted small">
        There is no verdict until the last sample. {accelerator && describeAccelerator(accelerator)}
      </p>
    </section>
  );
}

function Drained(): ReactNode {
  return <DrainNotice queue={useQueue().data} />;
}

/** A run that has not ended. */
export function Live({ run, log }: { run: Run; log: Log }): ReactNode {
  const { progress } = run;
  return (
    <>
      <section className="card stack" aria-label="Progress">
        <StageList run={run} />
        {progress?.stage === "sampling" && (
          <progress aria-label="Samples taken" value={progress.done} max={progress.total} />
        )}
        <div className="row apart">
          <div>
            <p role="status">{describeOutcome(run)}</p>
            <p className="muted small">The run goes on if you close this page.</p>
          </div>
          {run.state !== "cancelling" && (
            <ForMembers of={run.build.project}>
              <RequestButton size="full" request={() => client.cancelRun(run.id)}>
                Cancel
              </RequestButton>
            </ForMembers>
          )}
        </div>
        {isQueued(run) && <Drained />}
      </section>
      {progress && <SamplesSoFar run={run} progress={progress} />}
      <LogCard job={run} log={log} />
    </>
  );
}
