import type { CSSProperties, ReactNode } from "react";
import type { Comparison } from "../../core/result.ts";
import { CONFIDENCE, MARGIN } from "../../core/statistics.ts";
import { formatInterval, formatSpeedup, type Namer } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import styles from "./charts.module.css";

interface Props {
  comparison: Comparison;
  target: string;
  label: Namer;
}

/** A speed-up and its interval, on a line from zero, against the baseline's 1× and the margin around that. */
export function Interval({ comparison, target, label }: Props): ReactNode {
  const { baseline, speedup, low, high, bound } = comparison;
  const margin = comparison.marginPercent === undefined ? MARGIN : comparison.marginPercent / 100;
  const end = Math.max(2, Math.ceil(high * 1.1));
  const span = (from: number, to: number, of: string): CSSProperties => ({
    left: `${(from / end) * 100}%`,
    width: `${((to - from) / end) * 100}%`,
    color: targetColour(of),
  });
  return (
    <div className={styles.interval}>
      <p className="small">
        Speed-up over {label(baseline)}: <strong>{formatSpeedup(comparison)}</strong>{" "}
        <span className="muted">
          {bound ? "(a bound)" : `(${CONFIDENCE * 100}% interval: ${formatInterval(comparison)})`}
        </span>
      </p>
      <div className={styles.track} aria-hidden="true">
        <span className={styles.margin} style={span(1 / (1 + margin), 1 + margin, baseline)} />
        <span className={styles.parity} style={span(1, 1, baseline)} />
        <span
          className={styles.range}
          style={span(bound === "upper" ? 0 : low, bound === "lower" ? end : high, target)}
        />
        {!bound && <span className={styles.estimate} style={span(speedup, speedup, target)} />}
      </div>
      <div className={styles.ticks} aria-hidden="true">
        {end <= 10 && <span style={{ left: 0 }}>0</span>}
        <span style={{ left: `${100 / end}%`, translate: "-50%" }}>1×</span>
        <span style={{ right: 0 }}>{end}×</span>
      </div>
    </div>
  );
}
