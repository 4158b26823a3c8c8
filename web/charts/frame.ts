/** What every chart shares. */
import { formatNumber } from "../../core/summary.ts";
import type { ChartOption } from "./chart.tsx";

export const QUIET = { color: "var(--muted)", fontSize: 12 };
export const AXIS_LINE = { lineStyle: { color: "var(--line-strong)" } };

export const FRAME = {
  animation: false,
  textStyle: { fontFamily: "system-ui, sans-serif" },
  grid: { top: 4, right: 1, bottom: 1, left: 1, outerBoundsMode: "same" },
} satisfies ChartOption;

export function axisTitle(name: string) {
  return { name, nameLocation: "middle", nameGap: 24, nameTextStyle: QUIET } as const;
}

/** It starts at zero. */
export function valueAxis(unit: string) {
  return {
    type: "value",
    min: 0,
    splitNumber: 4,
    name: unit,
    nameTextStyle: { ...QUIET, align: "left" },
    axisLabel: { ...QUIET, formatter: (value: number) => formatNumber(value) },
    splitLine: { lineStyle: { color: "var(--line)" } },
  } as const;
}
