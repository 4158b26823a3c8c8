/** One metric on each hypervisor, with a bar for each target. */
import type { ReactNode } from "react";
import { type MatrixRow, matrixTable, rowLabel } from "../../core/matrix.ts";
import type { Metric } from "../../core/result.ts";
import { median } from "../../core/statistics.ts";
import { metricLabel, targetLabel } from "../../core/summary.ts";
import type { ChartOption } from "../charts/chart.tsx";
import { Figure, Legend, Table } from "../charts/figure.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "../charts/frame.ts";
import { scaleOf } from "../charts/samples-option.ts";
import { targetColour } from "../lib/targets.ts";

export function MatrixChart({ rows, metric }: { rows: MatrixRow[]; metric: Metric }): ReactNode {
  const targets = Object.keys(metric.samples);
  const medianOf = ({ result }: MatrixRow, target: string): number | null => {
    const samples = result?.metrics.find(({ name }) => name === metric.name)?.samples[target];
    return samples?.length ? median(samples) : null;
  };
  const medians = targets.flatMap((target) => rows.map((row) => medianOf(row, target) ?? 0));
  const [unit, size] = scaleOf({ unit: metric.unit, samples: { medians } });
  const axis = valueAxis("");
  const option: ChartOption = {
    ...FRAME,
    xAxis: { ...axis, ...axisTitle(unit), axisLabel: { ...axis.axisLabel, hideOverlap: true } },
    yAxis: {
      type: "category",
      inverse: true,
      data: rows.map(rowLabel),
      axisLabel: QUIET,
      axisLine: AXIS_LINE,
    },
    series: targets.map((target) => ({
      type: "bar",
      id: target,
      color: targetColour(target),
      barMaxWidth: 28,
      silent: true,
      data: rows.map((row) => medianOf(row, target)).map((value) => value && value / size),
    })),
  };
  const [heading = [], ...cells] = matrixTable(rows, metric.name);
  const label = metricLabel(metric);
  return (
    <section className="card stack" aria-label={label}>
      <div>
        <h2>{label}</h2>
        <p className="muted small">{metric.better === "higher" ? "Higher" : "Lower"} is better</p>
      </div>
      <Legend
        keys={targets.map((target) => ({ label: targetLabel(target), colour: targetColour(target) }))}
      />
      <Figure option={option} label={`${label} on each hypervisor`} />
      <Table label={`${label} by hypervisor`} heading={heading} rows={cells} />
    </section>
  );
}
