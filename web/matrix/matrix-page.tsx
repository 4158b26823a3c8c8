"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import useSWR from "swr";
import { hasEnded, type Matrix, type Run } from "../../core/api.ts";
import { HypervisorName } from "../../core/hypervisors.ts";
import { type MatrixRow, matrixMetrics, matrixOf, rowLabel } from "../../core/matrix.ts";
import { describeAccelerator, describeBuild } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { client, isUnknownId } from "../lib/client.ts";
import { describeOutcome } from "../run/stages.ts";
import { RunBadge } from "../ui/badge.tsx";
import { Prose } from "../ui/prose.tsx";
import { Fetched, NotFound } from "../ui/states.tsx";
import { MatrixChart } from "./matrix-chart.tsx";

const REFRESH_MS = 2000;

const XEN = "Xen's dom0, and its operator's consent";
/** What a runner needs in order to offer each. */
const NEEDS: Partial<Record<HypervisorName, string>> = {
  "qemu-kvm": "a working KVM",
  firecracker: "a working KVM, and Firecracker",
  "xen-hvm": XEN,
  "xen-pvh": XEN,
};

function rowOf({ hypervisor, result }: Run): MatrixRow {
  return { hypervisor, result: result ?? undefined };
}

function Outcome({ matrix, hypervisor }: { matrix: Matrix; hypervisor: HypervisorName }): ReactNode {
  const run = matrix.runs.find((it) => it.hypervisor === hypervisor);
  if (!run) {
    const need = NEEDS[hypervisor] ? ` A runner needs ${NEEDS[hypervisor]}.` : "";
    return (
      <>
        <h2>{rowLabel({ hypervisor })}</h2>
        <p className="muted">
          {matrix.hypervisors.includes(hypervisor)
            ? "Its run has been deleted."
            : `Not measured: no connected runner offered it.${need}`}
        </p>
      </>
    );
  }
  const { result } = run;
  return (
    <>
      <div className="row">
        <h2>
          <Link href={`/runs/${run.id}`}>{rowLabel(rowOf(run))}</Link>
        </h2>
        <RunBadge run={run} />
      </div>
      <p>
        <Prose text={describeOutcome(run)} />
      </p>
      {result && (
        <p className="muted small">
          <Prose text={[describeAccelerator(result.environment.accelerator), ...result.warnings].join(" ")} />
        </p>
      )}
    </>
  );
}

function Results({ matrix }: { matrix: Matrix }): ReactNode {
  const measured = matrix.runs.filter(({ result }) => result).map(rowOf);
  return (
    <>
      <p className="muted">
        <Link href={`/builds/${matrix.build.id}`}>{describeBuild(matrix.build)}</Link> has a run of its own on
        each hypervisor, perhaps on another machine. Only the targets within a run are paired.
      </p>
      <ul className="card stack" aria-label="Hypervisors">
        {matrixOf(HypervisorName.options).map((hypervisor) => (
          <li key={hypervisor} className="stack tight">
            <Outcome matrix={matrix} hypervisor={hypervisor} />
          </li>
        ))}
      </ul>
      {matrixMetrics(measured).map((metric) => (
        <MatrixChart key={metric.name} rows={measured} metric={metric} />
      ))}
    </>
  );
}

function refreshMs(matrix: Matrix | undefined): number {
  return matrix?.runs.every(({ state }) => hasEnded(state)) ? 0 : REFRESH_MS;
}

export function MatrixPage({ id }: { id: string }): ReactNode {
  const fetched = useSWR(["matrix", id], () => client.getMatrix(id), { refreshInterval: refreshMs });
  useProjectOf(fetched.data?.build.project);
  if (isUnknownId(fetched.error)) return <NotFound what="matrix" />;
  return (
    <div className="stack">
      <h1>On every hypervisor</h1>
      <Fetched what="the runs" from={fetched}>
        {(matrix) => <Results matrix={matrix} />}
      </Fetched>
    </div>
  );
}
