/** What a gate makes of two builds: each check against its threshold, and where the added cost lies. */
import { type ReactNode, useMemo } from "react";
import type { ResultSummary } from "../../core/api.ts";
import { type Check, checksOf, outcomeOf } from "../../core/gate.ts";
import { CHECK_HEADING, checkRow, describeChecks } from "../../core/gate-text.ts";
import { DIFF_LEGEND, diffProfiles, GROWTH_HEADING, growthRow, NO_GROWTH } from "../../core/profile-diff.ts";
import { Table } from "../charts/figure.tsx";
import { FlameGraph } from "../charts/flame-graph.tsx";
import { Prose } from "../ui/prose.tsx";

const HEADINGS: Record<Check["outcome"], string> = {
  regression: "The gate finds a regression",
  cleared: "The gate passes",
  unsettled: "The gate has no verdict",
};

export function GateCard({ result }: { result: ResultSummary }): ReactNode {
  const [checks, diff] = useMemo(() => [checksOf(result), diffProfiles(result)] as const, [result]);
  return (
    <section className="card stack" aria-label="Gate">
      <h2>{HEADINGS[outcomeOf(checks)]}</h2>
      <p>
        <Prose text={describeChecks(checks)} />
      </p>
      <Table label="Checks" heading={CHECK_HEADING} rows={checks.map(checkRow)} />
      {diff && (
        <>
          {diff.grown.length > 0 ? (
            <Table
              label="Functions that grew most"
              heading={GROWTH_HEADING}
              rows={diff.grown.map(growthRow)}
            />
          ) : (
            <p>{NO_GROWTH}</p>
          )}
          <FlameGraph root={diff.root} label="Differential flame graph" legend={DIFF_LEGEND} />
        </>
      )}
    </section>
  );
}
