/** A finished run, under its verdict: what qualifies it, then the charts, then the raw data. */
import type { ReactNode } from "react";
import type { ResultSummary, Run } from "../../core/api.ts";
import { CONFIDENCE, MARGIN } from "../../core/statistics.ts";
import { describeAccelerator } from "../../core/summary.ts";
import { client } from "../lib/client.ts";
import { Fold } from "../ui/fold.tsx";
import { Prose } from "../ui/prose.tsx";
import { Caution } from "../ui/states.tsx";
import { CompatibilityCard } from "./compatibility.tsx";
import { Conditions } from "./conditions.tsx";
import { DownloadImage, ImageCard } from "./image-card.tsx";
import { LogText } from "./log.tsx";
import { MetricCard } from "./metric-card.tsx";
import { Evidence, SampleTable } from "./raw-data.tsx";
import { Rerun } from "./rerun.tsx";
import styles from "./run.module.css";
import type { Log } from "./use-run.ts";

function Cautions({ result: { environment, warnings } }: { result: ResultSummary }): ReactNode {
  const emulated = environment.accelerator === "tcg" ? [describeAccelerator("tcg")] : [];
  const cautions = [...new Set([...emulated, ...warnings])];
  if (cautions.length === 0) return null;
  return (
    <Caution>
      <ul className={styles.cautions} aria-label="Warnings">
        {cautions.map((caution) => (
          <li key={caution}>
            <Prose text={caution} />
          </li>
        ))}
      </ul>
    </Caution>
  );
}

function Method(): ReactNode {
  return (
    <section className={`stack tight ${styles.method}`}>
      <h2>How to read these</h2>
      <p className="muted small">
        Each sample is one fresh boot, and the targets take turns. A speed-up above 1× always favours the
        first target. It counts as better or worse only if its whole {CONFIDENCE * 100}% interval lies beyond
        the shaded margin of {MARGIN * 100}% around 1×.
      </p>
    </section>
  );
}

export function Report({ run, result, log }: { run: Run; result: ResultSummary; log: Log }): ReactNode {
  const { metrics, targets } = result;
  return (
    <>
      <Cautions result={result} />
      <Rerun run={run}>
        <DownloadImage build={run.build} />
      </Rerun>
      <div className={styles.metrics}>
        {metrics.map((metric, index) => (
          <MetricCard key={metric.name} metric={metric} targets={targets} headline={index === 0} />
        ))}
        {targets.length > 1 && <Method />}
      </div>
      {result.compatibility && <CompatibilityCard report={result.compatibility} />}
      <ImageCard run={run} />
      <Conditions run={run} result={result} />
      <section className="card stack">
        <div className="row apart">
          <h2>Raw data</h2>
          <a className="button compact" href={client.resultUrl(run.id)} download={`run-${run.id}.json`}>
            Download JSON
          </a>
        </div>
        <Fold title="Every sample">
          <SampleTable result={result} />
        </Fold>
        <Fold title="Commands and output">
          <Evidence runId={run.id} />
        </Fold>
        <Fold title="Log">
          <LogText run={run} log={log} />
        </Fold>
      </section>
    </>
  );
}
