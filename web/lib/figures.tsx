import type { ReactNode } from "react";
import type { Machine, Speedup } from "../../core/publishing.ts";
import type { Comparison } from "../../core/result.ts";
import { ACCELERATOR_LABELS, formatInterval, formatSpeedup } from "../../core/summary.ts";

export function describeMachine({ hardware, accelerator }: Machine): string {
  return `${ACCELERATOR_LABELS[accelerator]} on ${hardware}`;
}

export { shortCommit } from "../../core/summary.ts";

export function Ratio({ of }: { of: Speedup & Pick<Comparison, "bound"> }): ReactNode {
  return (
    <>
      <strong>{formatSpeedup(of)}</strong>
      {of.low < of.high && !of.bound && <span className="muted"> ({formatInterval(of)})</span>}
    </>
  );
}
