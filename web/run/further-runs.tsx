import Link from "next/link";
import type { ReactNode } from "react";
import type { ResultSummary, Run } from "../../core/api.ts";
import { useMayWrite } from "../account/session.tsx";
import { OFFERS } from "../launch/offers.ts";

/** Leads to what another run of the program could show, and this one does not. */
export function FurtherRuns({ run, result }: { run: Run; result: ResultSummary }): ReactNode {
  const offers = OFFERS.filter(({ isMissingFrom }) => isMissingFrom(result, run));
  if (!useMayWrite(run.build.project) || offers.length === 0) return null;
  return (
    <p className="row small">
      <span className="muted">In another run:</span>
      {offers.map(({ field, label }) => (
        <Link
          key={field}
          className="button compact"
          href={`/runs/${run.id}/edit?offer=${field}`}
          prefetch={false}
        >
          {label}
        </Link>
      ))}
    </p>
  );
}
