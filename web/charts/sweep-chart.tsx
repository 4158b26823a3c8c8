/** Rate against connections. With several forms, each target and manner has a panel, with a line for each form. */
import type { ReactNode } from "react";
import type { Curve } from "../../core/result.ts";
import { curveLabel, formatNumber, formatPoint, sweepLevels } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import { Fold } from "../ui/fold.tsx";
import { Prose } from "../ui/prose.tsx";
import type { ChartOption } from "./chart.tsx";
import styles from "./charts.module.css";
import { Figure, type Key, Legend, Table } from "./figure.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "./frame.ts";

const FORM_COLOURS = 7;
const SYMBOLS = ["circle", "rect", "triangle", "diamond"];
const CROSS = "path://M2,0L5,3L8,0L10,2L7,5L10,8L8,10L5,7L2,10L0,8L3,5L0,2Z";

function optionOf(curves: Curve[], all: Curve[], keyOf: (curve: Curve) => Key): ChartOption {
  const levels = sweepLevels(all);
  const greatest = Math.max(1, ...all.flatMap(({ points }) => points.map(({ rate }) => rate)));
  const step = 10 ** Math.floor(Math.log10(greatest));
  const series = curves.flatMap((curve, index) => {
    const { colour, isDashed } = keyOf(curve);
    const line = { type: "line", color: colour, silent: true } as const;
    const rates = levels.map((level) => curve.points.find((it) => it.connections === level)?.rate ?? "-");
    const failed = levels.map((level) => (level === curve.failure?.connections ? 0 : "-"));
    return [
      {
        ...line,
        data: rates,
        symbol: SYMBOLS[index % SYMBOLS.length],
        symbolSize: 7,
        lineStyle: { type: isDashed ? "dotted" : "solid" } as const,
      },
      {
        ...line,
        data: failed,
        symbol: CROSS,
        symbolSize: 11,
        symbolOffset: [(index - (curves.length - 1) / 2) * 7, -7],
      },
    ];
  });
  return {
    ...FRAME,
    xAxis: {
      type: "category",
      data: levels.map(formatNumber),
      ...axisTitle("Connections"),
      axisLabel: QUIET,
      axisLine: AXIS_LINE,
    },
    yAxis: { ...valueAxis("per second"), max: Math.ceil(greatest / step) * step },
    series,
  };
}

export function SweepChart({ sweep }: { sweep: Curve[] }): ReactNode {
  const forms = [...new Set(sweep.map(({ form }) => form))];
  const isByForm = forms.length > 1;
  const keyOf = (curve: Curve): Key =>
    isByForm
      ? { label: curve.form ?? "", colour: `var(--form-${forms.indexOf(curve.form) % FORM_COLOURS})` }
      : { label: curveLabel(curve), colour: targetColour(curve.target), isDashed: !curve.keepAlive };
  const panelOf = (curve: Curve): string => (isByForm ? curveLabel({ ...curve, form: undefined }) : "");
  const levels = sweepLevels(sweep);
  const failed = sweep.filter(({ failure }) => failure);
  return (
    <section className={`card stack ${styles.wide}`} aria-label="Rate against connections">
      <div>
        <h2>Rate against connections</h2>
        <p className="muted small">
          Each line is one boot, so it has no interval. A cross marks where it failed.
        </p>
      </div>
      <Legend keys={[...new Map(sweep.map(keyOf).map((key) => [key.label, key])).values()]} />
      <div className={styles.panels}>
        {[...new Set(sweep.map(panelOf))].map((panel) => (
          <div key={panel} className="stack tight">
            {panel && <h3 className="small">{panel}</h3>}
            <Figure
              option={optionOf(
                sweep.filter((curve) => panelOf(curve) === panel),
                sweep,
                keyOf,
              )}
              label={`Rate against connections. ${panel}`}
            />
          </div>
        ))}
      </div>
      <Table
        label="Rates by connections"
        heading={["Connections", ...levels.map(formatNumber)]}
        rows={sweep.map((curve) => [curveLabel(curve), ...levels.map((level) => formatPoint(curve, level))])}
      />
      {failed.length > 0 && (
        <Fold title={`Why lines failed (${failed.length})`}>
          {failed.map((curve) => (
            <p key={curveLabel(curve)} className="small">
              <strong>{curveLabel(curve)}.</strong> <Prose text={curve.failure?.reason ?? ""} />
            </p>
          ))}
        </Fold>
      )}
    </section>
  );
}
