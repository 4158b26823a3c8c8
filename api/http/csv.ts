/** Tables for spreadsheets. A user's text that begins like a formula stays text. */
import { stringify } from "csv-stringify/sync";
import type { FastifyReply } from "fastify";
import { CSV_ESCAPING } from "../../core/escape.ts";
import type { SharedResult } from "../../core/shared-result.ts";
import { rawReply } from "./bodies.ts";

type Cell = string | number | null | undefined;

export const csvReply = (description: string) => rawReply("text/csv", description);

export function sendCsv(reply: FastifyReply, name: string, rows: Cell[][]): FastifyReply {
  return reply
    .type("text/csv; charset=utf-8")
    .header("content-disposition", `attachment; filename="${name}.csv"`)
    .send(stringify(rows, CSV_ESCAPING));
}

export function sampleRows(
  program: string,
  { suite, environment, metrics }: Pick<SharedResult, "suite" | "environment" | "metrics">,
): Cell[][] {
  const rows = metrics.flatMap(({ name, unit, samples }) =>
    Object.entries(samples).flatMap(([target, values]) =>
      values.map((value, index) => [
        program,
        suite,
        environment.accelerator,
        name,
        unit,
        target,
        index + 1,
        value,
      ]),
    ),
  );
  return [["program", "suite", "accelerator", "metric", "unit", "target", "pair", "value"], ...rows];
}
