/**
 * A run has its machine to itself; builds may share one with each other.
 * Workers that exclude each other go in the order in which they began to wait, so neither kind starves.
 */
import { sql } from "kysely";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Tx, WorkerRow } from "../database/tables.ts";

/** A waiting worker asks about once a second. One silent for this long has given up its place. */
const PLACE_KEPT_SECONDS = 10;

/** Claims on one machine take turns until their transactions end. Take this before any row lock. */
export async function lockMachine(tx: Tx, worker: WorkerRow): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${`machine ${worker.machine}`}, 0))`.execute(tx);
}

export async function isMachineFree(tx: Tx, worker: WorkerRow): Promise<boolean> {
  const rivals = tx
    .selectFrom("workers")
    .select("workers.id")
    .where("machine", "=", worker.machine)
    .where("workers.kind", "in", worker.kind === "run" ? ["build", "run"] : ["run"]);
  const working = rivals
    .innerJoin("jobs", "jobs.worker_id", "workers.id")
    .where("lease_expires_at", "is not", null);
  const ahead = rivals
    .where("workers.id", "!=", worker.id)
    .where("revoked_at", "is", null)
    .where("claimed_at", ">", secondsFromNow(-PLACE_KEPT_SECONDS))
    .where("waiting_since", "<", worker.waiting_since ?? NOW);
  return (await working.unionAll(ahead).execute()).length === 0;
}

export async function notePlace(tx: Tx, worker: WorkerRow, place: "waiting" | "served"): Promise<void> {
  await tx
    .updateTable("workers")
    .set({ claimed_at: NOW, waiting_since: place === "waiting" ? (worker.waiting_since ?? NOW) : null })
    .where("id", "=", worker.id)
    .execute();
}
