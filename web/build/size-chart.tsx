import type { ReactNode } from "react";
import type { Share } from "../../core/inspection.ts";
import { formatBytes } from "../../core/summary.ts";
import styles from "./build.module.css";

/** What the longest bar leaves for its figure. */
const FIGURE_ROOM = "5rem";

/** A bar chart that is also a table, largest first. */
export function SizeChart({ label, bars }: { label: string; bars: Share[] }): ReactNode {
  const sorted = bars.toSorted((a, b) => b.bytes - a.bytes);
  const largest = sorted[0]?.bytes || 1;
  return (
    <table className={styles.chart} aria-label={label}>
      <thead className="unseen">
        <tr>
          <th scope="col">Part</th>
          <th scope="col">Size</th>
        </tr>
      </thead>
      <tbody>
        {sorted.map(({ name, bytes, files = 1, isKernel }) => (
          <tr key={name}>
            <th scope="row">
              {name} {files > 1 && <span className="muted">({files.toLocaleString("en")} files)</span>}
            </th>
            <td>
              <span
                className={styles.bar}
                data-kernel={isKernel}
                style={{ width: `calc((100% - ${FIGURE_ROOM}) * ${bytes / largest})` }}
              />
              {formatBytes(bytes)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
