"use client";

import Link from "next/link";
import { useSearchParams } from "next/navigation";
import { type ReactNode, Suspense } from "react";
import useSWR from "swr";
import { hasEnded, type Run } from "../../core/api.ts";
import { DEFAULT_HYPERVISOR } from "../../core/config.ts";
import { type MatrixRow, matrixMetrics, rowLabel } from "../../core/matrix.ts";
import { describeAccelerator, summarize } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Prose } from "../ui/prose.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { MatrixChart } from "./matrix-chart.tsx";

const REFRESH_MS = 2000;

function rowOf({ settings, result, state }: Run): MatrixRow {
  return { hypervisor: settings.hypervisor ?? DEFAULT_HYPERVISOR, result: result ?? undefined, state };
}

function outcomeOf({ result, error, state }: Run): string {
  if (!result) return error?.message ?? `This run is ${state}.`;
  const { accelerator } = result.environment;
  return [summarize(result), describeAccelerator(accelerator), ...result.warnings].join(" ");
}

function Matrix({ runs }: { runs: Run[] }): ReactNode {
  const rows = runs.map(rowOf);
  return (
    <>
      <section className="card stack">
        <h2>{runs[0]?.build.name}</h2>
        {runs.map((run) => (
          <p key={run.id}>
            <Link href={`/runs/${run.id}`}>{rowLabel(rowOf(run))}</Link>: <Prose text={outcomeOf(run)} />
          </p>
        ))}
        <p className="muted small">
          Each hypervisor has a run of its own, perhaps on another machine. Only the targets within a run are
          paired.
        </p>
      </section>
      {matrixMetrics(rows).map((metric) => (
        <MatrixChart key={metric.name} rows={rows} metric={metric} />
      ))}
    </>
  );
}

function refreshMs(runs: Run[] | undefined): number {
  return runs?.every(({ state }) => hasEnded(state)) ? 0 : REFRESH_MS;
}

function Loader(): ReactNode {
  const ids = useSearchParams().getAll("run");
  const fetched = useSWR(["matrix", ...ids], () => Promise.all(ids.map((id) => client.getRun(id))), {
    refreshInterval: refreshMs,
  });
  useProjectOf(fetched.data?.[0]?.build);
  if (ids.length === 0) return <Empty>Open a run that has ended, and choose “On every hypervisor”.</Empty>;
  return (
    <Fetched what="the runs" from={fetched}>
      {(runs) => <Matrix runs={runs} />}
    </Fetched>
  );
}

export function MatrixPage(): ReactNode {
  return (
    <div className="stack">
      <h1>On every hypervisor</h1>
      <Suspense>
        <Loader />
      </Suspense>
    </div>
  );
}
