/** A job may run twice but counts once: only the worker that holds its latest attempt can change it. */

import { sql } from "kysely";
import type { Failure } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Claim, Heartbeat, HeartbeatReply, Report, Task } from "../../core/jobs.ts";
import type { Arrival } from "../blobs.ts";
import type { Context, Settings } from "../context.ts";
import { announce } from "../database/changes.ts";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Database, JobRow, Tx, WorkerRow } from "../database/tables.ts";
import { storedJson } from "../database/text.ts";
import { type Limits, MIB, raise, withMemoryRemedy } from "../limits.ts";
import { cacheOwnerOf } from "./caches.ts";
import { end, enqueue, lockedJobs, move } from "./jobs.ts";
import { appendLog } from "./logs.ts";
import { isMachineFree, lockMachine, notePlace } from "./machines.ts";
import { offersOf } from "./offers.ts";
import { isDraining } from "./queue.ts";
import { saveResult } from "./runs.ts";
import { saveSbom } from "./sboms.ts";
import { claimedTask } from "./tasks.ts";
import { recordBlob } from "./uploads.ts";

/** A job that has lost this many workers may be what kills them, and is not tried again. */
export const MAX_ATTEMPTS_LOST = 3;

export interface Lease {
  worker: WorkerRow;
  id: string;
  attempt: number;
}

export function claim(
  { db, key, leaseSeconds, limits }: Context,
  worker: WorkerRow,
  id: string,
): Promise<Claim> {
  return db.transaction().execute(async (tx): Promise<Claim> => {
    const draining = await isDraining(tx);
    await lockMachine(tx, worker);
    const queued = await lockedJobs(tx)
      .where("id", "=", id)
      .where("kind", "=", worker.kind)
      .where("state", "=", "queued")
      .where("needs", "=", sql<string>`any(${offersOf(worker)}::text[])`)
      .executeTakeFirst();
    const busy = queued !== undefined && (draining || !(await isMachineFree(tx, worker)));
    await notePlace(tx, worker, busy ? "waiting" : "served");
    if (!queued) return { answer: "gone" };
    if (busy) return { answer: "busy" };
    const job = await move(tx, queued, "running", {
      attempt: queued.attempt + 1,
      attempt_lines: 0,
      worker_id: worker.id,
      lease_expires_at: secondsFromNow(leaseSeconds),
      started_at: NOW,
      deadline_at: secondsFromNow(limits.jobMinutes * 60),
    });
    let task: Task;
    try {
      task = await claimedTask(tx, job, { key, limits });
    } catch (error) {
      if (!(error instanceof UnikilnError)) throw error;
      await end(tx, job, { state: "failed", error: { code: error.code, message: error.message } });
      return { answer: "gone" };
    }
    if (task.kind === "build") task.cache = await cacheOwnerOf(tx, job.project_id);
    else
      await tx
        .updateTable("runs")
        .set({ secret_headers: Object.keys(task.headers) })
        .where("id", "=", id)
        .execute();
    return { answer: "granted", attempt: job.attempt, leaseSeconds, task };
  });
}

/** Does `action` under the job's row lock, or throws `conflict` if the lease is no longer held. */
export function holding<Value>(
  db: Database,
  { worker, id, attempt }: Lease,
  action: (tx: Tx, job: JobRow) => Promise<Value>,
): Promise<Value> {
  return db.transaction().execute(async (tx) => {
    const job = await lockedJobs(tx)
      .where("id", "=", id)
      .where("worker_id", "=", worker.id)
      .where("attempt", "=", attempt)
      .where("state", "in", ["running", "cancelling"])
      .executeTakeFirst();
    if (!job)
      throw new UnikilnError("conflict", "This worker does not hold that attempt. Stop working on it.");
    return action(tx, job);
  });
}

async function isOverdue(tx: Tx, job: JobRow): Promise<boolean> {
  const { rows } = await sql<{
    overdue: boolean | null;
  }>`select ${job.deadline_at} < now() as overdue`.execute(tx);
  return rows[0]?.overdue === true;
}

function timeOut(tx: Tx, job: JobRow): Promise<void> {
  const message = `The ${job.kind} took longer than this service allows. Make it shorter, or ${raise("jobMinutes")}.`;
  return end(tx, job, { state: "failed", error: { code: "limit_reached", message } });
}

export async function renew(
  tx: Tx,
  job: JobRow,
  beat: Heartbeat,
  { leaseSeconds, limits }: Settings,
): Promise<HeartbeatReply> {
  const overdue = await isOverdue(tx, job);
  await tx
    .updateTable("jobs")
    .set({
      // A worker that will not stop at the deadline loses the job one lease later.
      lease_expires_at: overdue ? undefined : secondsFromNow(leaseSeconds),
      attempt_lines: Math.max(job.attempt_lines, beat.linesBefore + beat.lines.length),
    })
    .where("id", "=", job.id)
    .execute();
  await appendLog(
    tx,
    job.id,
    beat.lines.slice(Math.max(0, job.attempt_lines - beat.linesBefore)),
    limits.logMib * MIB,
  );
  if (beat.progress) {
    await tx
      .updateTable("runs")
      .set({ progress: storedJson(beat.progress) })
      .where("id", "=", job.id)
      .execute();
    await announce(tx, job.id);
  }
  return { cancel: job.state === "cancelling" || overdue };
}

export async function attachImage(tx: Tx, job: JobRow, image: Arrival): Promise<void> {
  await recordBlob(tx, image);
  await tx.updateTable("builds").set({ image_sha256: image.sha256 }).where("id", "=", job.id).execute();
}

export async function finish(tx: Tx, job: JobRow, report: Report, limits: Limits): Promise<void> {
  if (job.state === "cancelling") return end(tx, job, { state: "cancelled" });
  switch (report.outcome) {
    case "failed":
      if (report.error.code === "out_of_space")
        return retry(tx, job, "The worker's disk is full.", report.error);
      if (report.partial && job.kind === "run")
        await saveResult(tx, job, { ...report.partial, partial: true });
      return end(tx, job, { state: "failed", error: withMemoryRemedy(report.error, limits) });
    case "stopped":
      if (await isOverdue(tx, job)) return timeOut(tx, job);
      await appendLog(tx, job.id, [`The worker was shut down. The ${job.kind} will start again.`]);
      return enqueue(tx, job);
    case "built": {
      const { numUpdatedRows } = await tx
        .updateTable("builds")
        .set({
          run_defaults: storedJson(report.runDefaults),
          details: report.details && storedJson(report.details),
        })
        .where("id", "=", job.id)
        .where("image_sha256", "is not", null)
        .executeTakeFirstOrThrow();
      if (numUpdatedRows === 0n) throw new UnikilnError("invalid_request", "Send the build's image first.");
      if (report.sbom) await saveSbom(tx, job.id, report.sbom);
      return end(tx, job, { state: "succeeded" });
    }
    case "measured":
      if (job.kind !== "run") throw new UnikilnError("invalid_request", "Only a run has a result.");
      await saveResult(tx, job, report.result);
      return end(tx, job, { state: "succeeded" });
  }
}

/** For a fault that is not the job's own. The last time, it fails with `error`. */
async function retry(tx: Tx, job: JobRow, cause: string, error: Failure): Promise<void> {
  const lost = job.attempts_lost + 1;
  if (lost >= MAX_ATTEMPTS_LOST) return end(tx, job, { state: "failed", error });
  await appendLog(tx, job.id, [`${cause} The ${job.kind} will start again.`]);
  return enqueue(tx, job, lost);
}

async function recover(tx: Tx, job: JobRow): Promise<void> {
  if (job.state === "cancelling") return end(tx, job, { state: "cancelled" });
  if (await isOverdue(tx, job)) return timeOut(tx, job);
  const message =
    `The ${job.kind} was started ${MAX_ATTEMPTS_LOST} times, and its worker died or fell silent each time. ` +
    "Check the machine's free memory and the service's logs, then try again.";
  return retry(tx, job, "The worker was lost.", { code: "worker_lost", message });
}

/** Takes back every job whose lease has run out, or whose worker's key is revoked. */
export function recoverLostJobs(db: Database): Promise<void> {
  return db.transaction().execute(async (tx) => {
    const lost = await lockedJobs(tx)
      .innerJoin("workers", "workers.id", "jobs.worker_id")
      .where("lease_expires_at", "is not", null)
      .where(({ or, eb }) => or([eb("lease_expires_at", "<", NOW), eb("revoked_at", "is not", null)]))
      .skipLocked()
      .execute();
    for (const job of lost) await recover(tx, job);
  });
}
