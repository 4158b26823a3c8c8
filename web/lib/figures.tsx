import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { HYPERVISOR_FACTS } from "../../core/hypervisors.ts";
import type { Machine, Speedup } from "../../core/publishing.ts";
import type { Comparison } from "../../core/result.ts";
import { ACCELERATOR_LABELS, formatInterval, formatSpeedup, shortCommit } from "../../core/summary.ts";

export function describeMachine({ hardware, accelerator }: Machine): string {
  return `${ACCELERATOR_LABELS[accelerator]} on ${hardware}`;
}

export { shortCommit };

/** "1a2b3c4d on main", or as much of that as is known. */
export function describeRevision({
  commit,
  branch,
}: {
  commit?: string | null;
  branch?: string | null;
}): string {
  return [commit && shortCommit(commit), branch].filter(Boolean).join(" on ");
}

export function hypervisorLabel({ hypervisor }: Pick<Run, "hypervisor">): string {
  return HYPERVISOR_FACTS[hypervisor].label;
}

export function Ratio({ of }: { of: Speedup & Pick<Comparison, "bound"> }): ReactNode {
  return (
    <>
      <strong>{formatSpeedup(of)}</strong>
      {of.low < of.high && !of.bound && <span className="muted"> ({formatInterval(of)})</span>}
    </>
  );
}
