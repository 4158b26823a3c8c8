/** Each target's instructions as one bar of two parts, the program's and the kernel's, all to one scale. */
import type { ReactNode } from "react";
import { COUNT_METRIC, COUNT_UNIT, type Result } from "../../core/result.ts";
import { describeCeilings, formatKernelShare, type Side, splitOf } from "../../core/split.ts";
import { type Builds, formatValue, labelsOf, metricLabel } from "../../core/summary.ts";
import { targetColour } from "../lib/targets.ts";
import styles from "./split.module.css";

function Bar({ side, label, longest }: { side: Side; label: string; longest: number }): ReactNode {
  const { target, program, kernel } = side;
  const widthOf = (count: number): string => `${(100 * count) / longest}%`;
  const colour = targetColour(target);
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        <div className={styles.bar} aria-hidden="true">
          <span style={{ width: widthOf(program) }} />
          <span style={{ width: widthOf(kernel), background: colour }} />
        </div>
        <p className={`small ${styles.parts}`}>
          <span>
            <i /> Program {formatValue(program, COUNT_UNIT)}
          </span>{" "}
          <span>
            <i style={{ background: colour }} /> Kernel {formatValue(kernel, COUNT_UNIT)} (
            {formatKernelShare(side)})
          </span>
        </p>
      </dd>
    </div>
  );
}

interface Props {
  result: Pick<Result, "metrics" | "targets" | "partial">;
  builds: Builds;
}

export function SplitCard({ result, builds }: Props): ReactNode {
  const split = splitOf(result);
  const count = result.metrics.find(({ name }) => name === COUNT_METRIC);
  if (!split || !count) return null;
  const label = labelsOf(result.targets, builds);
  const longest = Math.max(...split.sides.map(({ program, kernel }) => program + kernel));
  return (
    <section className="card stack" aria-label="Program and kernel">
      <h2>Program and kernel</h2>
      <p>{describeCeilings(split)}</p>
      <dl className={styles.sides}>
        {split.sides.map((side) => (
          <Bar key={side.target} side={side} label={label(side.target)} longest={longest} />
        ))}
      </dl>
      <p className="muted small">
        {metricLabel(count)}, as medians of the counted boots. The program's are all those outside the kernel,
        its libraries' included. Ranges are 95% intervals.
      </p>
    </section>
  );
}
