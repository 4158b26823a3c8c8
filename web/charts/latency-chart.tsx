/** Latency against percentile, a line for each target. */
import type { ReactNode } from "react";
import type { Metric } from "../../core/result.ts";
import { median } from "../../core/statistics.ts";
import { labelsOf } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import type { ChartOption } from "./chart.tsx";
import { Figure, Legend } from "./figure.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "./frame.ts";

const PERCENTILES = { latency_p50: "50", latency_p90: "90", latency_p99: "99", latency_p999: "99.9" };

export function LatencyChart({ metrics, targets }: { metrics: Metric[]; targets: string[] }): ReactNode {
  const points = Object.entries(PERCENTILES).flatMap(([name, label]) =>
    metrics.filter((metric) => metric.name === name).map(({ samples }) => ({ label, samples })),
  );
  if (points.length < 2) return null;
  const option: ChartOption = {
    ...FRAME,
    xAxis: {
      type: "category",
      data: points.map(({ label }) => label),
      ...axisTitle("Percentile"),
      axisLabel: QUIET,
      axisLine: AXIS_LINE,
    },
    yAxis: valueAxis("ms"),
    series: targets.map((target) => ({
      type: "line",
      id: target,
      data: points.map(({ samples }) => (samples[target]?.length ? median(samples[target]) : "-")),
      color: targetColour(target),
      symbol: "circle",
      symbolSize: 7,
      silent: true,
    })),
  };
  return (
    <section className="card stack" aria-label="Latency by percentile">
      <div>
        <h2>Latency by percentile</h2>
        <p className="muted small">The median of the samples. Lower is better</p>
      </div>
      <Legend
        keys={targets.map((target) => ({ label: labelsOf(targets)(target), colour: targetColour(target) }))}
      />
      <Figure option={option} label="Latency by percentile: a line for each target" />
    </section>
  );
}
