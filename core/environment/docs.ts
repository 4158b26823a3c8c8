/** The tables of docs/environment.md, one for each section of the variables. */
import { SECTIONS, type Variable } from "./variables.ts";

function tableOf(variables: Record<string, Variable>): string[][] {
  const rows = Object.entries(variables).map(([name, { secret, default: fallback, help }]) => [
    secret ? `\`${name}\` (secret)` : `\`${name}\``,
    fallback === undefined ? "" : `\`${fallback}\``,
    help,
  ]);
  const table = [["Variable", "Default", "Meaning"], ...rows];
  return rows.some(([, fallback]) => fallback) ? table : table.map((row) => row.toSpliced(1, 1));
}

export const ENVIRONMENT_TABLES: Record<string, () => string[][]> = Object.fromEntries(
  Object.entries(SECTIONS).map(([name, { variables }]) => [name, () => tableOf(variables)]),
);
