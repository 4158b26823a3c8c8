/** A series' estimates, the oldest commit first, each on a bar that spans its interval. The axis starts at zero. */
import { LineChart } from "echarts/charts";
import { use as register } from "echarts/core";
import { useRouter } from "next/navigation";
import { type ReactNode, useMemo } from "react";
import type { Point, Series } from "../../core/history.ts";
import { formatValue } from "../../core/summary.ts";
import Chart, { type ChartOption } from "../charts/chart.tsx";
import { samplesOption, scaleOf } from "../charts/samples-option.ts";
import { shortCommit } from "../lib/figures.tsx";
import { targetColour } from "../lib/targets.ts";

register([LineChart]);

const nameOf = ({ commit, at }: Point): string =>
  commit ? shortCommit(commit) : new Date(at).toLocaleDateString();

/** ECharts reads a string as HTML, so the tooltip is a text node. */
function tooltipOf(point: Point | undefined, { unit }: Series): HTMLElement {
  const tooltip = document.createElement("div");
  if (!point) return tooltip;
  const [value, low, high] = [point.value, point.low, point.high].map((it) => formatValue(it, unit));
  tooltip.textContent = `${nameOf(point)}: ${value} (${low} to ${high})${point.regression ? ", a regression" : ""}`;
  return tooltip;
}

function trendOption(series: Series, points: Point[]): ChartOption {
  const extent = { ...series, samples: { highs: points.map(({ high }) => high) } };
  const [, size] = scaleOf(extent);
  const frame = samplesOption(extent, [], 2);
  const color = targetColour(series.target);
  const interval = { type: "bar", stack: "interval", barWidth: 5, silent: true };
  const regression = {
    symbol: "triangle",
    symbolRotate: 180,
    symbolSize: 16,
    itemStyle: { color: "var(--bad)" },
  };
  return {
    ...frame,
    tooltip: {
      ...frame.tooltip,
      formatter: (marks) => tooltipOf(points[[marks].flat()[0]?.dataIndex ?? 0], series),
    },
    xAxis: { ...frame.xAxis, name: "", data: points.map(nameOf) },
    series: [
      { ...interval, data: points.map(({ low }) => low / size), itemStyle: { opacity: 0 } },
      {
        ...interval,
        data: points.map(({ low, high }) => (high - low) / size),
        itemStyle: { color, opacity: 0.45 },
      },
      {
        type: "line",
        symbol: "circle",
        symbolSize: 8,
        showAllSymbol: true,
        itemStyle: { color },
        lineStyle: { color, width: 1.5 },
        emphasis: { disabled: true },
        data: points.map((point) => ({ value: point.value / size, ...(point.regression && regression) })),
      },
    ],
  } as ChartOption;
}

export default function TrendChart({ series, points }: { series: Series; points: Point[] }): ReactNode {
  const router = useRouter();
  const option = useMemo(() => trendOption(series, points.toReversed()), [series, points]);
  function open(index: number): void {
    const point = points.at(-1 - index);
    if (point) router.push(`/runs/${point.run}`);
  }
  return <Chart option={option} onPick={open} />;
}
