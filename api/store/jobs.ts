/**
 * A job's life. Every change of state is `move`, which is conditional on the state and attempt last read.
 * A transaction that locks both a build and a run locks the build first, and a base last of the builds.
 *
 *   waiting → queued ⇄ running → succeeded | failed
 *                      running → cancelling → cancelled, as do waiting and queued
 */
import type { UpdateObject } from "kysely";
import { type Failure, hasEnded, type State } from "../../core/api.ts";
import { DEFAULT_HYPERVISOR } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Project } from "../accounts/projects.ts";
import type { Caller } from "../accounts/tokens.ts";
import { announce } from "../database/changes.ts";
import { NOW } from "../database/connect.ts";
import type { JobRow, Tables, Tx } from "../database/tables.ts";
import { storedJson } from "../database/text.ts";

export type Ending = { state: "succeeded" | "cancelled" } | { state: "failed"; error: Failure };

/** Where a new job goes, and who asks for it. A request fits it as it is. */
export interface Origin {
  project: Project;
  caller: Caller;
}

export function noSuch(kind: JobKind | "matrix", id: string): UnikilnError {
  const list = kind === "build" ? "builds" : "runs";
  return new UnikilnError(
    "not_found",
    `There is no ${kind} ${id}. Check the id against the list of ${list}.`,
  );
}

export async function createJob(
  tx: Tx,
  { project, caller }: Origin,
  kind: JobKind,
  state: "waiting" | "queued",
): Promise<string> {
  const { id } = await tx
    .insertInto("jobs")
    .values({
      project_id: project.id,
      started_by: caller.user.id,
      kind,
      state,
      queued_at: state === "queued" ? NOW : null,
    })
    .returning("id")
    .executeTakeFirstOrThrow();
  return id;
}

export function lockedJobs(tx: Tx) {
  return tx.selectFrom("jobs").selectAll("jobs").forNoKeyUpdate("jobs");
}

export async function lockJob(tx: Tx, project: Project, kind: JobKind, id: string): Promise<JobRow> {
  const job = await lockedJobs(tx)
    .where("id", "=", id)
    .where("kind", "=", kind)
    .where("project_id", "=", project.id)
    .executeTakeFirst();
  if (!job) throw noSuch(kind, id);
  return job;
}

export async function move(
  tx: Tx,
  job: JobRow,
  state: State,
  changes: UpdateObject<Tables, "jobs"> = {},
): Promise<JobRow> {
  const moved = await tx
    .updateTable("jobs")
    .set({ ...changes, state })
    .where("id", "=", job.id)
    .where("state", "=", job.state)
    .where("attempt", "=", job.attempt)
    .returningAll()
    .executeTakeFirstOrThrow();
  await announce(tx, job.id);
  return moved;
}

/** Notes the hypervisor of a run. Its build may name one, so this is final only once it is queued. */
export async function noteNeeds(tx: Tx, runId: string): Promise<void> {
  const { settings, run_defaults } = await tx
    .selectFrom("runs")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .select(["runs.settings", "run_defaults"])
    .where("runs.id", "=", runId)
    .executeTakeFirstOrThrow();
  const needs = settings.hypervisor ?? run_defaults?.hypervisor ?? DEFAULT_HYPERVISOR;
  await tx.updateTable("jobs").set({ needs }).where("id", "=", runId).execute();
}

/** Queues the job, with nothing left of an earlier attempt but its log. */
export async function enqueue(tx: Tx, job: JobRow, attemptsLost = job.attempts_lost): Promise<void> {
  await move(tx, job, "queued", {
    attempts_lost: attemptsLost,
    worker_id: null,
    lease_expires_at: null,
    queued_at: NOW,
    started_at: null,
    unserved: false,
  });
  if (job.kind === "run") await noteNeeds(tx, job.id);
  await tx.updateTable("builds").set({ image_sha256: null }).where("id", "=", job.id).execute();
  await tx.updateTable("runs").set({ progress: null }).where("id", "=", job.id).execute();
}

export function runsWaitingFor(tx: Tx, buildId: string): Promise<JobRow[]> {
  return lockedJobs(tx)
    .innerJoin("runs", "runs.id", "jobs.id")
    .where(({ or }) => or({ "runs.build_id": buildId, "runs.base_id": buildId }))
    .where("jobs.state", "=", "waiting")
    .execute();
}

/** Asked under the run's lock, so of two builds that end together, the later one sees the other. */
async function hasImages(tx: Tx, run: JobRow): Promise<boolean> {
  const builds = await tx
    .selectFrom("runs")
    .innerJoin("jobs", (join) =>
      join.on((eb) => eb("jobs.id", "in", [eb.ref("build_id"), eb.ref("base_id")])),
    )
    .select("state")
    .where("runs.id", "=", run.id)
    .execute();
  return builds.every(({ state }) => state === "succeeded");
}

/** How a run ends when one of its builds has. */
async function sharedEnding(tx: Tx, build: JobRow, ending: Ending): Promise<Ending> {
  const { is_base } = await tx
    .selectFrom("builds")
    .select("is_base")
    .where("id", "=", build.id)
    .executeTakeFirstOrThrow();
  if (!is_base || ending.state !== "failed") return ending;
  return { ...ending, error: { ...ending.error, message: `The base build failed. ${ending.error.message}` } };
}

/** Ends the job. The runs that wait for a build are queued once they have their images, or else share its end. */
export async function end(tx: Tx, job: JobRow, ending: Ending): Promise<void> {
  await move(tx, job, ending.state, {
    error: ending.state === "failed" ? storedJson(ending.error) : null,
    lease_expires_at: null,
    finished_at: NOW,
  });
  if (job.kind !== "build") return;
  for (const run of await runsWaitingFor(tx, job.id)) {
    if (ending.state !== "succeeded") await end(tx, run, await sharedEnding(tx, job, ending));
    else if (await hasImages(tx, run)) await enqueue(tx, run);
  }
}

/** Cancelling twice is no error. A running job keeps its lease, and its machine, until its worker has stopped. */
export async function cancel(tx: Tx, job: JobRow): Promise<void> {
  if (job.state === "cancelling" || job.state === "cancelled") return;
  if (hasEnded(job.state)) {
    throw new UnikilnError(
      "conflict",
      `This ${job.kind} has already ${job.state}, so there is nothing to cancel.`,
    );
  }
  await (job.state === "running" ? move(tx, job, "cancelling") : end(tx, job, { state: "cancelled" }));
}
