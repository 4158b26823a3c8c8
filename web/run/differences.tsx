import { type ReactNode, useId } from "react";
import type { Difference } from "../../core/result.ts";
import { RUN_SETTINGS } from "../../core/settings/index.ts";
import { GROUP_TITLES } from "../../core/settings/setting.ts";
import type { Namer } from "../../core/summary.ts";
import { Terminal } from "../ui/terminal.tsx";
import styles from "./run.module.css";

interface Props {
  difference: Difference;
  /** The run's first target. */
  target: string;
  label: Namer;
}

/** What the program gave on two targets, side by side. */
export function DifferenceCard({ difference, target, label }: Props): ReactNode {
  const { baseline, of, allowed, excerpts } = difference;
  const id = useId();
  const sides = [
    [label(target), excerpts.target],
    [label(baseline), excerpts.baseline],
  ] as const;
  return (
    <section className="card stack" aria-labelledby={id}>
      <h2 id={id}>{of === "reply" ? "The replies differ" : "The output differs"}</h2>
      <div className={styles.sides}>
        {sides.map(([name, text]) => (
          <div key={name} className="stack tight">
            <h3 className="small">{name}</h3>
            <Terminal label={`${name}: ${of}`} text={text} openAt="start" />
          </div>
        ))}
      </div>
      {!allowed && (
        <p className="muted small">
          If this is meant, choose Change settings, and under {GROUP_TITLES.targets} tick “
          {RUN_SETTINGS.allowDifference.label}”.
        </p>
      )}
    </section>
  );
}
