/** The only place that loads ECharts, and only the parts that are drawn. */
import { BarChart, type BarSeriesOption, LineChart, type LineSeriesOption } from "echarts/charts";
import {
  GridComponent,
  type GridComponentOption,
  TooltipComponent,
  type TooltipComponentOption,
} from "echarts/components";
import { type ComposeOption, getInstanceByDom, init, use as register } from "echarts/core";
import { SVGRenderer } from "echarts/renderers";
import { type ReactNode, useEffect, useRef } from "react";

// As SVG, a chart takes its colours from the theme's variables, and so follows light and dark by itself.
register([BarChart, LineChart, GridComponent, TooltipComponent, SVGRenderer]);

export type ChartOption = ComposeOption<
  BarSeriesOption | LineSeriesOption | GridComponentOption | TooltipComponentOption
>;

interface Props {
  option: ChartOption;
  /** Gets the index of the category that is clicked, along the horizontal axis. */
  onPick?: (index: number) => void;
}

/** Fills its parent. */
export default function Chart({ option, onPick }: Props): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!box.current) return;
    const chart = init(box.current, undefined, { renderer: "svg" });
    const observer = new ResizeObserver(() => chart.resize());
    observer.observe(box.current);
    return () => {
      observer.disconnect();
      chart.dispose();
    };
  }, []);
  useEffect(() => {
    if (box.current) getInstanceByDom(box.current)?.setOption(option, { replaceMerge: "series" });
  }, [option]);
  useEffect(() => {
    const chart = box.current && getInstanceByDom(box.current);
    if (!chart || !onPick) return;
    const surface = chart.getZr();
    const pick = ({ offsetX }: { offsetX: number }): void => {
      // Any height will do, since a point may lie on the plot's upper edge.
      if (chart.containPixel("grid", [offsetX, chart.getHeight() / 2]))
        onPick(chart.convertFromPixel({ xAxisIndex: 0 }, offsetX));
    };
    surface.on("click", pick);
    return () => {
      if (!chart.isDisposed()) surface.off("click", pick);
    };
  }, [onPick]);
  return <div ref={box} style={{ position: "absolute", inset: 0 }} />;
}
