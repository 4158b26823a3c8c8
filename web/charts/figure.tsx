import dynamic from "next/dynamic";
import type { ReactNode } from "react";
import { type Column, Table as RowTable } from "../ui/table.tsx";
import type { ChartOption } from "./chart.tsx";
import styles from "./charts.module.css";

// The verdict does not wait for the chart library.
const Chart = dynamic(() => import("./chart.tsx"), { ssr: false });

export function Figure({ option, label }: { option: ChartOption; label: string }): ReactNode {
  return (
    <div className={styles.chart} role="img" aria-label={label}>
      <Chart option={option} />
    </div>
  );
}

export interface Key {
  label: string;
  colour: string;
  isDashed?: boolean;
}

export function Legend({ keys }: { keys: Key[] }): ReactNode {
  return (
    <ul className={`small ${styles.legend}`}>
      {keys.map(({ label, colour, isDashed }) => (
        <li key={label}>
          <span style={{ borderTop: `3px ${isDashed ? "dotted" : "solid"} ${colour}` }} />
          {label}
        </li>
      ))}
    </ul>
  );
}

/** A figure with its interval is no longer than this. What is longer is a sentence, and may wrap. */
const FIGURE_LENGTH = 26;

function cellOf(text = ""): ReactNode {
  return text.length > FIGURE_LENGTH ? <span className="wrap">{text}</span> : text;
}

/** A table of text. The first cell of each row is its heading. */
export function Table({
  label,
  heading,
  rows,
}: {
  label: string;
  heading: string[];
  rows: string[][];
}): ReactNode {
  return (
    <RowTable
      label={label}
      rows={rows}
      keyOf={([name = ""]) => name}
      columns={heading.map((title, column): Column<string[]> => [title, (row) => cellOf(row[column])])}
    />
  );
}
