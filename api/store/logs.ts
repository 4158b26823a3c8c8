/**
 * Lines are added only under their job's row lock, and a run logs only after its build has ended.
 * So ids become visible in order, and "after this id" misses nothing.
 */
import type { LogLine } from "../../core/api.ts";
import { announce } from "../database/changes.ts";
import type { Database, Tx } from "../database/tables.ts";
import { storedText } from "../database/text.ts";

/** Charged for each line besides its text, so that empty lines reach the limit too. */
const LINE_BYTES = 32;
const LINES_PER_READ = 500;

/** The service's own few lines have no limit. */
export async function appendLog(
  tx: Tx,
  jobId: string,
  lines: string[],
  maxBytes = Number.POSITIVE_INFINITY,
): Promise<void> {
  if (lines.length === 0) return;
  let { log_bytes: bytes } = await tx
    .selectFrom("jobs")
    .select("log_bytes")
    .where("id", "=", jobId)
    .forNoKeyUpdate()
    .executeTakeFirstOrThrow();
  const rows = [];
  for (const line of lines) {
    if (bytes > maxBytes) break;
    bytes += Buffer.byteLength(line) + LINE_BYTES;
    const text = bytes > maxBytes ? "The log has reached its limit, and the rest is left out." : line;
    rows.push({ job_id: jobId, text: storedText(text) });
  }
  if (rows.length === 0) return;
  await tx.insertInto("log_lines").values(rows).execute();
  await tx.updateTable("jobs").set({ log_bytes: bytes }).where("id", "=", jobId).execute();
  await announce(tx, jobId);
}

export async function* readLog(db: Database, jobIds: string[], after = 0): AsyncGenerator<LogLine> {
  for (;;) {
    const rows = await db
      .selectFrom("log_lines as line")
      .innerJoin("jobs", "jobs.id", "line.job_id")
      .select(["line.id", "jobs.kind", "line.created_at", "line.text"])
      .where("line.job_id", "in", jobIds)
      .where("line.id", ">", after)
      .orderBy("line.id")
      .limit(LINES_PER_READ)
      .execute();
    for (const { id, kind, created_at, text } of rows) {
      after = id;
      yield { id, source: kind, at: created_at.toISOString(), text };
    }
    if (rows.length < LINES_PER_READ) return;
  }
}
