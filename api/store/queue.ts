/** Which jobs go next, and what the queue looks like. */
import type { Queue } from "../../core/accounts.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, Tx } from "../database/tables.ts";

const JOBS_SHOWN = 100;

const workersOf = (db: Database) => db.selectFrom("workers").where("revoked_at", "is", null);

/**
 * Each project's oldest queued jobs: enough to keep every worker busy, and no more. Projects thus take turns,
 * and the cost does not grow with the backlog.
 */
export async function nextInLine(
  db: Database,
  kind: JobKind,
): Promise<{ id: string; attempt: number; project: string }[]> {
  const workers = await workersOf(db).select("id").where("kind", "=", kind).execute();
  return db
    .selectFrom("projects")
    .innerJoinLateral(
      (project) =>
        project
          .selectFrom("jobs")
          .select(["jobs.id", "attempt", "number"])
          .whereRef("project_id", "=", "projects.id")
          .where("state", "=", "queued")
          .where("kind", "=", kind)
          .orderBy("number")
          .limit(workers.length + 1)
          .as("next"),
      (join) => join.onTrue(),
    )
    .select(["next.id", "next.attempt", "projects.id as project"])
    .orderBy("next.number")
    .execute();
}

/** For a worker that has no Redis to offer it jobs: the oldest of a project that is chosen by lot. */
export async function drawJob(db: Database, kind: JobKind): Promise<string | null> {
  const oldest = new Map((await nextInLine(db, kind)).toReversed().map(({ project, id }) => [project, id]));
  return [...oldest.values()][Math.floor(Math.random() * oldest.size)] ?? null;
}

/** Holds a drain up until the transaction ends, so that no claim slips in after one has begun. */
export async function isDraining(tx: Tx): Promise<boolean> {
  return (await tx.selectFrom("service").select("draining").forShare().executeTakeFirstOrThrow()).draining;
}

export async function setDraining(db: Database, draining: boolean): Promise<void> {
  await db.updateTable("service").set({ draining }).execute();
}

export async function countQueued(db: Database): Promise<Queue["queued"]> {
  const rows = await db
    .selectFrom("jobs")
    .select(({ fn }) => ["kind", fn.countAll<number>().as("count")])
    .where("state", "=", "queued")
    .groupBy("kind")
    .execute();
  return { build: 0, run: 0, ...Object.fromEntries(rows.map(({ kind, count }) => [kind, count])) };
}

export async function listWorkers(db: Database): Promise<Queue["workers"]> {
  const rows = await workersOf(db)
    .select(["name", "kind", "machine", "claimed_at"])
    .select(({ exists, selectFrom }) =>
      exists(
        selectFrom("jobs")
          .select("jobs.id")
          .whereRef("worker_id", "=", "workers.id")
          .where("lease_expires_at", "is not", null),
      ).as("busy"),
    )
    .orderBy("machine")
    .orderBy("name")
    .execute();
  return rows.map(({ claimed_at, busy, ...worker }) => ({
    ...worker,
    busy: Boolean(busy),
    claimedAt: claimed_at?.toISOString() ?? null,
  }));
}

export async function readQueue(db: Database, project: Project): Promise<Queue> {
  const jobs = await db
    .selectFrom("jobs")
    .leftJoin("runs", "runs.id", "jobs.id")
    .innerJoin("builds", (join) =>
      join.on(({ eb, fn }) => eb("builds.id", "=", fn.coalesce("build_id", "jobs.id"))),
    )
    .select(["jobs.id", "kind", "name", "state", "created_at"])
    .where("project_id", "=", project.id)
    .where("finished_at", "is", null)
    .orderBy("number")
    .limit(JOBS_SHOWN)
    .execute();
  return {
    queued: await countQueued(db),
    workers: await listWorkers(db),
    jobs: jobs.map(({ created_at, ...job }) => ({ ...job, createdAt: created_at.toISOString() })),
  };
}
