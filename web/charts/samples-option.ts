/** One bar for each sample, grouped by pair, on an axis that starts at zero. */
import type { Metric } from "../../core/result.ts";
import { formatValue, labelsOf } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import type { ChartOption } from "./chart.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "./frame.ts";

export type Samples = Pick<Metric, "label" | "unit" | "samples">;

/** By unit, what an axis may count in, from the least to the greatest. Ticks are round in the one chosen. */
const SCALES: Record<string, [unit: string, size: number][]> = {
  "1/s": [["per second", 1]],
  ms: [
    ["µs", 0.001],
    ["ms", 1],
    ["s", 1000],
  ],
  ns: [
    ["ns", 1],
    ["µs", 1000],
    ["ms", 1e6],
  ],
  "B/s": [
    ["KiB/s", 2 ** 10],
    ["MiB/s", 2 ** 20],
    ["GiB/s", 2 ** 30],
  ],
  B: [
    ["B", 1],
    ["KiB", 2 ** 10],
    ["MiB", 2 ** 20],
    ["GiB", 2 ** 30],
  ],
};

export function scaleOf({ unit, samples }: Omit<Samples, "label">): [unit: string, size: number] {
  const greatest = Math.max(0, ...Object.values(samples).flat());
  return SCALES[unit]?.findLast(([, size]) => size <= greatest) ?? [unit, 1];
}

/** ECharts reads a string as HTML, so the tooltip is built from text nodes. */
function tooltipOf(metric: Samples, targets: string[], index: number): HTMLElement {
  const tooltip = document.createElement("div");
  for (const target of targets) {
    const value = metric.samples[target]?.[index];
    const line = tooltip.appendChild(document.createElement("div"));
    line.textContent = `${labelsOf(targets)(target)}: ${value === undefined ? "not yet" : formatValue(value, metric.unit)}`;
    line.style.cssText = `margin: 2px 0; padding-left: 8px; border-left: 3px solid ${targetColour(target)}`;
  }
  return tooltip;
}

export function samplesOption(metric: Samples, targets: string[], pairs: number): ChartOption {
  const [unit, size] = scaleOf(metric);
  return {
    ...FRAME,
    tooltip: {
      trigger: "axis",
      confine: true,
      axisPointer: { type: "shadow", shadowStyle: { color: "rgba(128, 128, 128, 0.12)" } },
      backgroundColor: "var(--card)",
      borderColor: "var(--line-strong)",
      textStyle: { color: "var(--text)", fontSize: 13 },
      formatter: (bars) => tooltipOf(metric, targets, [bars].flat()[0]?.dataIndex ?? 0),
    },
    xAxis: {
      type: "category",
      data: Array.from({ length: pairs }, (_, index) => String(index + 1)),
      ...axisTitle(pairs > 1 ? (targets.length > 1 ? "Pair" : "Sample") : ""),
      axisLabel: { ...QUIET, show: pairs > 1 },
      axisLine: AXIS_LINE,
    },
    yAxis: valueAxis(unit),
    series: targets.map((target) => ({
      type: "bar",
      id: target,
      data: metric.samples[target]?.map((value) => value / size) ?? [],
      barGap: "12%",
      barMaxWidth: pairs > 1 ? 32 : 72,
      barMinHeight: 1,
      itemStyle: { color: targetColour(target), borderRadius: [2, 2, 0, 0] },
      emphasis: { disabled: true },
      cursor: "default",
    })),
  };
}
