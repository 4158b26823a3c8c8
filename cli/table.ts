import { print } from "../client/terminal.ts";

/** Prints rows of cells in columns, two spaces apart. */
export function printTable(rows: string[][]): void {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  for (const row of rows)
    print(
      row
        .map((cell, column) => cell.padEnd(width(column)))
        .join("  ")
        .trimEnd(),
    );
}
