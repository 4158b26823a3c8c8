import type { ReactNode } from "react";
import type { Metric } from "../../core/result.ts";
import { type Builds, labelsOf, metricLabel } from "../../core/summary.ts";
import { Interval } from "../charts/interval.tsx";
import { Medians, SamplesChart } from "../charts/samples-chart.tsx";
import { Badge } from "../ui/badge.tsx";
import styles from "./run.module.css";

interface Props {
  metric: Metric;
  targets: string[];
  headline: boolean;
  builds?: Builds;
}

export function MetricCard({ metric, targets, headline, builds }: Props): ReactNode {
  const label = labelsOf(targets, builds);
  const [target = ""] = targets;
  return (
    <section className={`card stack ${headline ? styles.headline : ""}`} aria-label={metricLabel(metric)}>
      <div className={styles.metricTitle}>
        <div>
          <h2>{metricLabel(metric)}</h2>
          <p className="muted small">{metric.better === "higher" ? "Higher" : "Lower"} is better</p>
        </div>
        <div className={styles.verdicts}>
          {metric.comparisons.map(({ baseline, verdict }) => (
            <span key={baseline} className="muted small">
              {targets.length > 2 && `${label(baseline)}: `}
              <Badge of={verdict} />
            </span>
          ))}
        </div>
      </div>
      <Medians metric={metric} targets={targets} builds={builds} />
      <SamplesChart metric={metric} targets={targets} />
      {metric.comparisons.map((comparison) => (
        <Interval key={comparison.baseline} comparison={comparison} target={target} label={label} />
      ))}
      {metric.note && <p className="muted small">{metric.note}</p>}
    </section>
  );
}
