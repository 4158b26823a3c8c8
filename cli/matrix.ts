/** `bench --matrix`: the same run on each hypervisor that this machine offers. */

import { note } from "../client/terminal.ts";
import type { HypervisorName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { HYPERVISOR_FACTS } from "../core/hypervisors.ts";
import { type MatrixRow, matrixMetrics, matrixOf, matrixTable } from "../core/matrix.ts";
import type { Result } from "../core/result.ts";
import { table } from "../core/result-text.ts";
import { describeAccelerator, metricLabel } from "../core/summary.ts";
import { offeredHypervisors } from "../runner/index.ts";

export interface Row extends MatrixRow {
  result?: Result;
  error?: string;
}

/** A hypervisor that fails has a row that says so, and the rest go on. */
export async function measureMatrix(
  measure: (hypervisor: HypervisorName) => Promise<Result>,
): Promise<Row[]> {
  const rows: Row[] = [];
  for (const hypervisor of matrixOf(await offeredHypervisors())) {
    note(`On ${HYPERVISOR_FACTS[hypervisor].label}:`);
    try {
      rows.push({ hypervisor, result: await measure(hypervisor) });
    } catch (error) {
      if (!(error instanceof UnikilnError) || error.code === "cancelled") throw error;
      rows.push({ hypervisor, state: "failed", error: error.message });
    }
  }
  return rows;
}

export function formatMatrix(rows: Row[]): string {
  const tables = matrixMetrics(rows).map(
    (metric) => `${metricLabel(metric)}\n${table(matrixTable(rows, metric.name))}`,
  );
  const notes = rows.flatMap(({ hypervisor, result, error }) => {
    const sentences = result
      ? [describeAccelerator(result.environment.accelerator), ...result.warnings]
      : [error];
    return `${HYPERVISOR_FACTS[hypervisor].label}: ${sentences.join(" ")}`;
  });
  return [...tables, notes.join("\n")].join("\n\n");
}
