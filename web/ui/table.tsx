import type { ReactNode } from "react";
import styles from "./table.module.css";

export type Column<Row> = [heading: string, cell: (row: Row) => ReactNode];

interface Props<Row> {
  label: string;
  rows: Row[];
  keyOf(row: Row): string;
  /** The first names its row. A heading of "" is for buttons. */
  columns: Column<Row>[];
}

/** Scrolls sideways where it does not fit. On a phone, each row is a list of its own. */
export function Table<Row>({ label, rows, keyOf, columns }: Props<Row>): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard.
    <section className={styles.table} aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th key={heading} scope="col">
                {heading || <span className="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(([heading, cell], index) =>
                index === 0 ? (
                  <th key={heading} scope="row">
                    {cell(row)}
                  </th>
                ) : (
                  <td key={heading} data-heading={heading}>
                    {cell(row)}
                  </td>
                ),
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
