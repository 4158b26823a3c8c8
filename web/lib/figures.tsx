import type { ReactNode } from "react";
import type { Machine, Speedup } from "../../core/publishing.ts";
import { ACCELERATOR_LABELS, formatRatio } from "../../core/summary.ts";

export function describeMachine({ hardware, accelerator }: Machine): string {
  return `${ACCELERATOR_LABELS[accelerator]} on ${hardware}`;
}

export const shortCommit = (commit: string): string => commit.slice(0, 8);

export function Ratio({ of: { speedup, low, high } }: { of: Speedup }): ReactNode {
  return (
    <>
      <strong>{formatRatio(speedup)}</strong>
      {low < high && (
        <span className="muted">
          {" "}
          ({formatRatio(low)} to {formatRatio(high)})
        </span>
      )}
    </>
  );
}
