import { type ReactNode, useMemo } from "react";
import { type Builds, formatMedian, labelsOf, metricLabel } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import styles from "./charts.module.css";
import { Figure } from "./figure.tsx";
import { type Samples, samplesOption } from "./samples-option.ts";

export function countPairs(metric: Samples): number {
  return Math.max(0, ...Object.values(metric.samples).map((samples) => samples.length));
}

/** The chart's legend, with each target's median. */
export function Medians({
  metric,
  targets,
  builds,
}: {
  metric: Samples;
  targets: string[];
  builds?: Builds;
}): ReactNode {
  const label = labelsOf(targets, builds);
  return (
    <dl className={styles.medians}>
      {targets.map((target) => (
        <div key={target}>
          <dt>
            <span className={styles.swatch} style={{ background: targetColour(target) }} />
            {label(target)}
            {countPairs(metric) > 1 && ", median"}
          </dt>
          <dd>{formatMedian(metric, target)}</dd>
        </div>
      ))}
    </dl>
  );
}

interface Props {
  metric: Samples;
  targets: string[];
  /** How many pairs to leave room for, while samples are still arriving. */
  pairs?: number;
}

export function SamplesChart({ metric, targets, pairs = countPairs(metric) }: Props): ReactNode {
  const option = useMemo(() => samplesOption(metric, targets, pairs), [metric, targets, pairs]);
  return <Figure option={option} label={`${metricLabel(metric)}: a bar for each sample`} />;
}
