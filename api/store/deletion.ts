/** Deleting takes with it whatever nothing else needs: builds, uploads, series, caches and at last the stored bytes. */

import { sql } from "kysely";
import { UnikilnError } from "../../core/errors.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Project } from "../accounts/projects.ts";
import type { Blobs } from "../blobs.ts";
import type { Database, Tx } from "../database/tables.ts";
import { lockQueue } from "../limits.ts";
import { retireCache } from "./caches.ts";
import { noSuch } from "./jobs.ts";
import { jobsOf } from "./views.ts";

const BACKUP_LOCK = sql`hashtextextended('backup', 0)`;

const among = (ids: string[]) => sql<string>`any(${ids}::uuid[])`;

export function unusedUploads(db: Database) {
  return db
    .deleteFrom("uploads")
    .where(({ not, exists, selectFrom, and }) =>
      and(
        (["builds", "build_files", "run_files"] as const).map((table) =>
          not(exists(selectFrom(table).select("upload_id").whereRef("upload_id", "=", "uploads.id"))),
        ),
      ),
    );
}

/** The builds go with their runs, and each run with its copy of a base. The caller holds `lockQueue`. */
export async function deleteJobs(
  tx: Tx,
  project: Project,
  buildIds: string[],
  runIds: string[] = [],
): Promise<void> {
  const runs = await tx
    .selectFrom("runs")
    .select(["id", "base_id"])
    .where(({ or, eb }) =>
      or([
        eb("id", "=", among(runIds)),
        eb("build_id", "=", among(buildIds)),
        eb("base_id", "=", among(buildIds)),
      ]),
    )
    .execute();
  const ids = among([...buildIds, ...runs.flatMap(({ id, base_id }) => (base_id ? [id, base_id] : id))]);
  const uploads = await tx
    .selectFrom("builds")
    .select("upload_id")
    .where("id", "=", ids)
    .union(tx.selectFrom("build_files").select("upload_id").where("build_id", "=", ids))
    .union(tx.selectFrom("run_files").select("upload_id").where("run_id", "=", ids))
    .execute();

  const jobs = await tx
    .deleteFrom("jobs")
    .where("id", "=", ids)
    .returning(["kind", "attempt", "finished_at"])
    .execute();
  const unfinished = jobs.find((job) => job.finished_at === null);
  if (unfinished) {
    throw new UnikilnError(
      "conflict",
      `That would delete a ${unfinished.kind} that has not ended. Cancel it first.`,
    );
  }
  const built = jobs.filter(({ kind, attempt }) => kind === "build" && attempt > 0);
  const lastBuiltMs = Math.max(0, ...built.map(({ finished_at }) => Number(finished_at)));
  if (built.length > 0) await retireCache(tx, project.id, new Date(lastBuiltMs));
  await unusedUploads(tx)
    .where("id", "=", among(uploads.flatMap(({ upload_id }) => upload_id ?? [])))
    .execute();
  // A series that a result is being added to is locked, and stays.
  const empty = tx
    .selectFrom("series")
    .select("id")
    .where("project_id", "=", project.id)
    .where(({ not, exists, selectFrom }) =>
      not(exists(selectFrom("points").select("number").whereRef("series_id", "=", "series.id"))),
    );
  const locked = (await empty.forUpdate().skipLocked().execute()).map(({ id }) => id);
  await tx
    .deleteFrom("series")
    .where("id", "in", empty.where("id", "=", among(locked)))
    .execute();
}

/** A build that was made for a run goes with the last of its runs. */
async function buildsOnlyOf(tx: Tx, runId: string): Promise<string[]> {
  const run = await tx
    .selectFrom("runs")
    .select(["build_id", "made_build"])
    .where("id", "=", runId)
    .executeTakeFirstOrThrow();
  if (!run.made_build) return [];
  const { numUpdatedRows: heirs } = await tx
    .updateTable("runs")
    .set({ made_build: true })
    .where("build_id", "=", run.build_id)
    .where("id", "!=", runId)
    .executeTakeFirstOrThrow();
  return heirs === 0n ? [run.build_id] : [];
}

export function deleteJob(db: Database, project: Project, kind: JobKind, id: string): Promise<void> {
  return db.transaction().execute(async (tx) => {
    await lockQueue(tx, project);
    await jobsOf(tx, project, kind)
      .where("id", "=", id)
      .executeTakeFirstOrThrow(() => noSuch(kind, id));
    if (kind === "build") await deleteJobs(tx, project, [id]);
    else await deleteJobs(tx, project, await buildsOnlyOf(tx, id), [id]);
  });
}

/** A worker that holds one of its jobs finds the lease gone, and stops. */
export function deleteProject(db: Database, project: Project): Promise<void> {
  return db.transaction().execute(async (tx) => {
    await lockQueue(tx, project);
    await tx.deleteFrom("projects").where("id", "=", project.id).execute();
  });
}

const unused = sql<boolean>`not exists (select from uploads where uploads.sha256 = blobs.sha256)
  and not exists (select from builds where image_sha256 = blobs.sha256)`;

/** One that is not used may have no file. */
export function listBlobs(db: Database): Promise<{ sha256: string; used: boolean }[]> {
  return db
    .selectFrom("blobs")
    .select(["sha256", sql<boolean>`not (${unused})`.as("used")])
    .execute();
}

/** No stored file is removed while `action` lasts. What is left over goes with the next collection. */
export function keepingBlobs(db: Database, action: () => Promise<void>): Promise<void> {
  return db.transaction().execute(async (tx) => {
    await sql`select pg_advisory_xact_lock(${BACKUP_LOCK})`.execute(tx);
    await action();
  });
}

/** Removes the bytes that nothing names. Each file goes while its row is locked, so the same bytes cannot arrive meanwhile. */
export function collectBlobs(db: Database, blobs: Blobs): Promise<void> {
  return db.transaction().execute(async (tx) => {
    const { rows } = await sql<{
      free: boolean;
    }>`select pg_try_advisory_xact_lock_shared(${BACKUP_LOCK}) as free`.execute(tx);
    if (!rows[0]?.free) return;
    const locked = await tx
      .selectFrom("blobs")
      .select("sha256")
      .where(unused)
      .forUpdate()
      .skipLocked()
      .execute();
    // Asked again, since a name may have been added just before the lock was taken.
    const gone = await tx
      .deleteFrom("blobs")
      .where("sha256", "=", sql<string>`any(${locked.map(({ sha256 }) => sha256)}::text[])`)
      .where(unused)
      .returning("sha256")
      .execute();
    for (const { sha256 } of gone) await blobs.remove(sha256);
  });
}
