/** The time from launch to the program's start, stacked as the monitor's share and the guest's. */
import type { ReactNode } from "react";
import type { Metric } from "../../core/result.ts";
import { median } from "../../core/statistics.ts";
import { formatValue, labelsOf } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import type { ChartOption } from "./chart.tsx";
import { Figure, Table } from "./figure.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "./frame.ts";

export function BootChart({ metrics, targets }: { metrics: Metric[]; targets: string[] }): ReactNode {
  const bars = targets.flatMap((target) => {
    const [whole = [], inside = []] = ["launch_to_start", "guest_boot"].map(
      (name) => metrics.find((it) => it.name === name)?.samples[target],
    );
    if (whole.length === 0 || inside.length !== whole.length) return [];
    const monitor = median(whole.map((ms, index) => Math.max(0, ms - (inside[index] ?? 0))));
    return [{ target, monitor, guest: median(inside) }];
  });
  if (bars.length === 0) return null;
  const bar = { type: "bar", stack: "boot", barMaxWidth: 36, silent: true } as const;
  const option: ChartOption = {
    ...FRAME,
    xAxis: { ...valueAxis(""), ...axisTitle("ms") },
    yAxis: {
      type: "category",
      inverse: true,
      data: bars.map(({ target }) => labelsOf(targets)(target)),
      axisLabel: QUIET,
      axisLine: AXIS_LINE,
    },
    series: [
      { ...bar, id: "monitor", color: "var(--line-strong)", data: bars.map(({ monitor }) => monitor) },
      {
        ...bar,
        id: "guest",
        data: bars.map(({ target, guest }) => ({ value: guest, itemStyle: { color: targetColour(target) } })),
      },
    ],
  };
  const rows = bars.map(({ target, monitor, guest }) => [
    labelsOf(targets)(target),
    formatValue(monitor, "ms"),
    formatValue(guest, "ms"),
  ]);
  return (
    <section className="card stack" aria-label="Where a boot's time goes">
      <div>
        <h2>Where a boot's time goes</h2>
        <p className="muted small">The monitor in grey, then the guest</p>
      </div>
      <Figure option={option} label="Boot time, stacked as monitor and guest" />
      <Table label="Shares of a boot" heading={["Median", "Monitor", "Guest"]} rows={rows} />
    </section>
  );
}
