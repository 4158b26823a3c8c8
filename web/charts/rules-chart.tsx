/** The firewall suite's throughput against the number of rules: a panel for each kind, and a line for each target. */
import type { ReactNode } from "react";
import type { Metric } from "../../core/result.ts";
import { RULE_COUNTS, RULE_KINDS, type RuleKind, throughputName } from "../../core/router/curves.ts";
import { median } from "../../core/statistics.ts";
import { formatNumber, targetLabel } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import type { ChartOption } from "./chart.tsx";
import styles from "./charts.module.css";
import { Figure, Legend } from "./figure.tsx";
import { AXIS_LINE, axisTitle, FRAME, QUIET, valueAxis } from "./frame.ts";

const SYMBOLS = ["circle", "rect", "triangle", "diamond", "roundRect"];
const MIB = 2 ** 20;

export function RulesChart({ metrics, targets }: { metrics: Metric[]; targets: string[] }): ReactNode {
  const kinds = Object.keys(RULE_KINDS) as RuleKind[];
  const pointsOf = (kind: RuleKind, target: string): number[][] =>
    RULE_COUNTS.flatMap((count) => {
      const samples = metrics.find(({ name }) => name === throughputName(kind, count))?.samples[target];
      return samples?.length ? [[count, median(samples) / MIB]] : [];
    });
  const rates = kinds.flatMap((kind) =>
    targets.flatMap((target) => pointsOf(kind, target).map(([, rate = 0]) => rate)),
  );
  if (rates.length === 0) return null;
  const step = 10 ** Math.floor(Math.log10(Math.max(...rates)));
  const optionOf = (kind: RuleKind): ChartOption => ({
    ...FRAME,
    xAxis: {
      type: "value",
      ...axisTitle("Rules"),
      axisLabel: { ...QUIET, formatter: (count: number) => formatNumber(count), hideOverlap: true },
      axisLine: AXIS_LINE,
      splitLine: { show: false },
    },
    yAxis: { ...valueAxis("MiB/s"), max: Math.ceil(Math.max(...rates) / step) * step },
    series: targets.map((target, at) => ({
      type: "line",
      color: targetColour(target),
      data: pointsOf(kind, target),
      symbol: SYMBOLS[at % SYMBOLS.length],
      symbolSize: 7,
      silent: true,
    })),
  });
  return (
    <section className={`card stack ${styles.wide}`} aria-label="Throughput against rules">
      <div>
        <h2>Throughput against rules</h2>
        <p className="muted small">Each point is a median. The traffic matches none of the rules.</p>
      </div>
      <Legend
        keys={targets.map((target) => ({ label: targetLabel(target), colour: targetColour(target) }))}
      />
      <div className={styles.panels}>
        {kinds.map((kind) => (
          <div key={kind} className="stack tight">
            <h3 className="small">By {RULE_KINDS[kind]}</h3>
            <Figure option={optionOf(kind)} label={`Throughput against rules by ${RULE_KINDS[kind]}`} />
          </div>
        ))}
      </div>
    </section>
  );
}
