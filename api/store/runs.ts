import {
  type CatalogEntry,
  hasEnded,
  type NewRun,
  type Page,
  type Run,
  type RunQuery,
} from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Result } from "../../core/result.ts";
import type { Database, Tx } from "../database/tables.ts";
import { storedJson } from "../database/text.ts";
import { createBuild, findBuilds } from "./builds.ts";
import { cancel, createJob, lockJob, noSuch, runsWaitingFor } from "./jobs.ts";
import type { Project } from "./projects.ts";
import { type JobSelection, jobFields, jobsOf, type Numbered, paged, toPage } from "./views.ts";

export async function createRun(
  tx: Tx,
  project: Project,
  catalog: CatalogEntry[],
  { build: wanted, settings = {} }: NewRun,
): Promise<string> {
  const madeBuild = typeof wanted !== "string";
  const buildId = madeBuild ? await createBuild(tx, project, catalog, wanted) : wanted;
  // The lock keeps the build from ending before this run is there to be released by it.
  const build = await lockJob(tx, project, "build", buildId);
  if (["failed", "cancelling", "cancelled"].includes(build.state)) {
    const fate = build.state === "failed" ? "failed" : "was cancelled";
    throw new UnikilnError("conflict", `That build ${fate}, so it has no image to run. Make a new build.`);
  }
  const id = await createJob(tx, project, "run", build.state === "succeeded" ? "queued" : "waiting");
  await tx
    .insertInto("runs")
    .values({ id, build_id: build.id, made_build: madeBuild, settings: storedJson(settings) })
    .execute();
  return id;
}

async function readRuns(db: Database, project: Project, jobs: JobSelection): Promise<Numbered<Run>[]> {
  const rows = await jobs
    .innerJoin("runs", "runs.id", "jobs.id")
    .leftJoin("results", "results.run_id", "runs.id")
    .select(["build_id", "settings", "progress", "summary"])
    .execute();
  const buildIds = rows.map((row) => row.build_id);
  const builds = await findBuilds(db, project, buildIds);
  return rows.map((row) => {
    const build = builds.find(({ id }) => id === row.build_id);
    if (!build) throw noSuch("build", row.build_id);
    const { number, settings, progress, summary } = row;
    return { number, item: { ...jobFields(row), build, settings, progress, result: summary } };
  });
}

export async function getRun(db: Database, project: Project, id: string): Promise<Run> {
  const [row] = await readRuns(db, project, jobsOf(db, project, "run").where("jobs.id", "=", id));
  if (!row) throw noSuch("run", id);
  return row.item;
}

export async function listRuns(db: Database, project: Project, query: RunQuery): Promise<Page<Run>> {
  let jobs = jobsOf(db, project, "run");
  if (query.build) {
    jobs = jobs.where(
      "jobs.id",
      "in",
      db.selectFrom("runs").select("id").where("build_id", "=", query.build),
    );
  }
  return toPage(await readRuns(db, project, paged(jobs, query)), query.limit);
}

export async function getResult(db: Database, project: Project, id: string): Promise<Result> {
  const { state, result, error } = await getRun(db, project, id);
  if (!result) {
    const advice =
      error?.message ?? (hasEnded(state) ? "Start another run." : "Ask again once it has ended.");
    throw new UnikilnError("conflict", `This run has no result: its state is ${state}. ${advice}`);
  }
  const { raw } = await db
    .selectFrom("results")
    .select("raw")
    .where("run_id", "=", id)
    .executeTakeFirstOrThrow();
  return { ...result, raw };
}

export async function saveResult(tx: Tx, runId: string, { raw, ...summary }: Result): Promise<void> {
  await tx
    .insertInto("results")
    .values({
      run_id: runId,
      suite: summary.suite,
      accelerator: summary.environment.accelerator,
      summary: storedJson(summary),
      raw: storedJson(raw),
    })
    .execute();
}

/** Also cancels a build that was asked for with this run, unless another run waits for it. */
export function cancelRun(db: Database, project: Project, id: string): Promise<void> {
  return db.transaction().execute(async (tx) => {
    const run = await jobsOf(tx, project, "run")
      .innerJoin("runs", "runs.id", "jobs.id")
      .select(["build_id", "made_build"])
      .where("jobs.id", "=", id)
      .executeTakeFirst();
    if (!run) throw noSuch("run", id);
    const build = await lockJob(tx, project, "build", run.build_id);
    await cancel(tx, await lockJob(tx, project, "run", id));
    if (!run.made_build || hasEnded(build.state)) return;
    if ((await runsWaitingFor(tx, build.id)).length === 0) await cancel(tx, build);
  });
}
