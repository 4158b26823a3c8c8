import type { ReactNode } from "react";
import styles from "../run/run.module.css";

export type Fact = [name: string, value: string | number | null | undefined];

/** Those that have no value are left out. */
export function Facts({ of }: { of: Fact[] }): ReactNode {
  return (
    <dl className={styles.facts}>
      {of
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
