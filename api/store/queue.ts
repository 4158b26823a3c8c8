/** Which jobs go next, and what the queue looks like. */

import { sql } from "kysely";
import type { Queue } from "../../core/accounts.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, Tx, WorkerRow } from "../database/tables.ts";
import { describeNeed, enrolledWorkers, IS_PRESENT, offersOf, unmetNeeds } from "./offers.ts";
import { revisionOf, STARTER } from "./views.ts";

const JOBS_SHOWN = 100;

/** A kind of worker, and what it offers. */
export type Taker = Pick<WorkerRow, "kind" | "hypervisors">;

/**
 * Each project's oldest queued jobs that such a worker can serve: enough to keep every worker busy, and no more.
 * Projects thus take turns, and the cost does not grow with the backlog.
 */
export async function nextInLine(
  db: Database,
  taker: Taker,
): Promise<{ id: string; attempt: number; project: string }[]> {
  const workers = await enrolledWorkers(db).select("id").where("kind", "=", taker.kind).execute();
  const { rows } = await sql<{ id: string; attempt: number; project: string }>`
    select id, attempt, project from (
      select next.*, projects.id as project, row_number() over (partition by projects.id order by number) as place
      from projects, unnest(${offersOf(taker)}::text[]) offer, lateral (
        select id, attempt, number from jobs
        where state = 'queued' and kind = ${taker.kind} and needs = offer and project_id = projects.id
        order by number limit ${workers.length + 1}
      ) next
    ) line
    where place <= ${workers.length + 1} order by number`.execute(db);
  return rows;
}

/** Builders, and each different offer of the runners. */
export async function listTakers(db: Database): Promise<Taker[]> {
  const runners = enrolledWorkers(db).select(["kind", "hypervisors"]).distinct().where("kind", "=", "run");
  return [{ kind: "build", hypervisors: [] }, ...(await runners.execute())];
}

/** For a worker that has no Redis to offer it jobs: the oldest of a project that is chosen by lot. */
export async function drawJob(db: Database, taker: Taker): Promise<string | null> {
  const oldest = new Map((await nextInLine(db, taker)).toReversed().map(({ project, id }) => [project, id]));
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
  const rows = await enrolledWorkers(db)
    .select([
      "name",
      "kind",
      "machine",
      "claimed_at",
      "hypervisors",
      "accelerator",
      "hardware",
      IS_PRESENT.as("connected"),
    ])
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
    .leftJoin("workers", "workers.id", "jobs.worker_id")
    .select(["jobs.id", "jobs.kind", "builds.name", "state", "needs", "jobs.created_at", STARTER])
    .select(["commit", "branch", "pull_request", "workers.name as worker", "machine"])
    .where("project_id", "=", project.id)
    .where("finished_at", "is", null)
    .orderBy("number")
    .limit(JOBS_SHOWN)
    .execute();
  const unmet = await unmetNeeds(db);
  return {
    queued: await countQueued(db),
    draining: (await db.selectFrom("service").select("draining").executeTakeFirstOrThrow()).draining,
    workers: await listWorkers(db),
    jobs: jobs.map(({ id, kind, name, state, needs, worker, machine, ...job }) => ({
      id,
      kind,
      name,
      state,
      createdAt: job.created_at.toISOString(),
      startedBy: job.starter,
      revision: revisionOf(job),
      worker: worker === null || machine === null ? null : { name: worker, machine },
      waitsFor: state === "queued" && unmet.includes(needs) ? describeNeed(needs) : null,
    })),
  };
}
