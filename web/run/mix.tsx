/** A table of figures for each request of a mix. */
import type { ReactNode } from "react";
import type { ResultSummary } from "../../core/api.ts";
import { describeMix, REQUEST_FIGURES, requestMetricName } from "../../core/mix.ts";
import type { Metric } from "../../core/result.ts";
import { upperFirst } from "../../core/settings/setting.ts";
import { type Builds, formatComparison, formatMedian, labelsOf } from "../../core/summary.ts";
import { Table } from "../charts/figure.tsx";

function figuresOf({ metrics }: ResultSummary, index: number): { label: string; metric: Metric }[] {
  return Object.entries(REQUEST_FIGURES).flatMap(([figure, { label }]) => {
    const metric = metrics.find(({ name }) => name === requestMetricName(index, figure));
    return metric ? [{ label, metric }] : [];
  });
}

export function isOfOneRequest(result: ResultSummary, metric: Metric): boolean {
  return (result.requests ?? []).some((_, index) =>
    figuresOf(result, index).some((it) => it.metric === metric),
  );
}

export function MixCard({ result, builds }: { result: ResultSummary; builds: Builds }): ReactNode {
  const { requests, targets } = result;
  if (!requests) return null;
  const isCompared = result.metrics.some((it) => it.comparisons.length > 0 && isOfOneRequest(result, it));
  const heading = [
    "Median",
    ...targets.map(labelsOf(targets, builds)),
    ...(isCompared ? ["Speed-up (95% interval)"] : []),
  ];
  return (
    <section className="card stack" aria-label="Each request">
      <h2>Each request</h2>
      {describeMix(requests).map((sentence, index) => {
        const rows = figuresOf(result, index).map(({ label, metric }) => [
          upperFirst(label),
          ...targets.map((target) => formatMedian(metric, target)),
          ...(isCompared ? [metric.comparisons[0] ? formatComparison(metric.comparisons[0]) : "–"] : []),
        ]);
        return (
          <div key={sentence} className="stack tight">
            <p>{sentence}</p>
            {rows.length > 0 && <Table label={`Request ${index + 1}`} heading={heading} rows={rows} />}
          </div>
        );
      })}
    </section>
  );
}
