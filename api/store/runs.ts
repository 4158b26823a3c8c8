import { sql } from "kysely";
import { hasEnded, Id, type NewRun, type Page, type Run, type RunQuery } from "../../core/api.ts";
import type { Foreign } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { HypervisorName } from "../../core/hypervisors.ts";
import type { Result } from "../../core/result.ts";
import { overlay } from "../../core/settings/index.ts";
import type { Project } from "../accounts/projects.ts";
import type { Context } from "../context.ts";
import type { Database, JobRow, Tx } from "../database/tables.ts";
import { storedJson } from "../database/text.ts";
import { copyAsBase, createBuild, filteredBuilds, findBuilds, getBuild, requireImage } from "./builds.ts";
import { conditionsOf } from "./conditions.ts";
import { recordPoints } from "./history.ts";
import { cancel, createJob, lockJob, noSuch, noteNeeds, type Origin, runsWaitingFor } from "./jobs.ts";
import { requireOffered } from "./offers.ts";
import { publicationsOf } from "./publications.ts";
import { checkedSettings } from "./tasks.ts";
import { uploadName } from "./uploads.ts";
import { type JobSelection, jobFields, jobsOf, type Numbered, paged, toPage } from "./views.ts";

export async function createRun(
  tx: Tx,
  origin: Origin,
  context: Pick<Context, "catalog" | "key" | "limits">,
  { build: wanted, settings = {}, base }: NewRun,
): Promise<string> {
  const { project } = origin;
  if (settings.hypervisor) await requireOffered(tx, settings.hypervisor);
  if (settings.load !== undefined && !settings.loadBuild) {
    const remedy =
      "Build a program, script or Dockerfile that has its tools, and give that build's id in `loadBuild`.";
    throw new UnikilnError("invalid_request", `A load command runs among files of your own. ${remedy}`);
  }
  if (settings.loadBuild) requireImage(await getBuild(tx, project, settings.loadBuild));
  const madeBuild = typeof wanted !== "string";
  const buildId = madeBuild ? await createBuild(tx, origin, context, wanted) : wanted;
  // The lock keeps the build from ending before this run is there to be released by it.
  const build = await lockJob(tx, project, "build", buildId);
  if (["failed", "cancelling", "cancelled"].includes(build.state)) {
    const fate = build.state === "failed" ? "failed" : "was cancelled";
    throw new UnikilnError("conflict", `That build ${fate}, so it has no image to run. Make a new build.`);
  }
  const baseId = base && (await copyAsBase(tx, origin, context, base));
  const id = await createJob(
    tx,
    origin,
    "run",
    build.state === "succeeded" && !baseId ? "queued" : "waiting",
  );
  await tx
    .insertInto("runs")
    .values({
      id,
      build_id: build.id,
      base_id: baseId,
      made_build: madeBuild,
      settings: storedJson(settings),
    })
    .execute();
  // A build that has not ended may yet add settings, so they are checked again when the run starts.
  await checkedSettings(tx, id, context.limits);
  await noteNeeds(tx, id);
  if (settings.foreign) await keepForeignFiles(tx, project, id, settings.foreign);
  return id;
}

async function keepForeignFiles(
  tx: Tx,
  project: Project,
  runId: string,
  { kernel, initrd, disk }: Foreign,
): Promise<void> {
  for (const upload of new Set([kernel, initrd, disk].flatMap((it) => it?.toLowerCase() ?? []))) {
    if (!Id.safeParse(upload).success)
      throw new UnikilnError("invalid_request", "The files of a foreign image must be the ids of uploads.");
    await uploadName(tx, project, upload);
    await tx.insertInto("run_files").values({ run_id: runId, upload_id: upload }).execute();
  }
}

/** Does `create` unless a run has the key. One that failed or was cancelled gives its key up, so that a retry is one. */
export async function createRunOnce(
  tx: Tx,
  project: Project,
  key: string | undefined,
  create: () => Promise<string>,
): Promise<{ id: string; isNew: boolean }> {
  if (key === undefined) return { id: await create(), isNew: true };
  const earlier = await jobsOf(tx, project, "run").where("idempotency_key", "=", key).executeTakeFirst();
  if (earlier && !["failed", "cancelling", "cancelled"].includes(earlier.state))
    return { id: earlier.id, isNew: false };
  const id = await create();
  if (earlier)
    await tx.updateTable("jobs").set({ idempotency_key: null }).where("id", "=", earlier.id).execute();
  await tx.updateTable("jobs").set({ idempotency_key: key }).where("id", "=", id).execute();
  return { id, isNew: true };
}

async function readRuns(db: Database, project: Project, jobs: JobSelection): Promise<Numbered<Run>[]> {
  const rows = await jobs
    .innerJoin("runs", "runs.id", "jobs.id")
    .leftJoin("results", "results.run_id", "runs.id")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .select(["build_id", "base_id", "runs.settings", "run_defaults", "progress", "summary"])
    .select(["matrix_id", "secret_headers"])
    .execute();
  const buildIds = rows.flatMap((row) => [row.build_id, row.base_id ?? []].flat());
  const publications = await publicationsOf(
    db,
    rows.map((row) => row.id),
  );
  const builds = await findBuilds(db, project, buildIds);
  return rows.flatMap((row) => {
    const build = builds.find(({ id }) => id === row.build_id);
    // It was deleted between the two reads.
    if (!build) return [];
    const base = builds.find(({ id }) => id === row.base_id) ?? null;
    const publication = publications.get(row.id) ?? null;
    const { number, settings, progress, summary } = row;
    const conditions = conditionsOf(build, overlay([row.run_defaults ?? {}, settings]), summary?.environment);
    const results = summary?.partial ? { result: null, partialResult: summary } : { result: summary };
    return {
      number,
      item: {
        ...jobFields(row),
        build,
        settings,
        conditions,
        progress,
        ...results,
        base,
        publication,
        hypervisor: HypervisorName.parse(row.needs),
        matrix: row.matrix_id,
        secretHeaders: row.secret_headers,
      },
    };
  });
}

export async function getRun(db: Database, project: Project, id: string): Promise<Run> {
  const [row] = await readRuns(db, project, jobsOf(db, project, "run").where("jobs.id", "=", id));
  if (!row) throw noSuch("run", id);
  return row.item;
}

export async function runsOfMatrix(db: Database, project: Project, matrixId: string): Promise<Run[]> {
  const ids = db.selectFrom("runs").select("runs.id").where("matrix_id", "=", matrixId);
  const jobs = jobsOf(db, project, "run").where("jobs.id", "in", ids).orderBy("jobs.number");
  return (await readRuns(db, project, jobs)).map(({ item }) => item);
}

/** Of a row of `runs`: the suite that it took, or else the one that it is taking or has asked for. */
const SUITE = sql<string>`coalesce(
  (select suite from results where run_id = runs.id), runs.progress->>'suite', runs.settings->>'suite')`;

export async function listRuns(db: Database, project: Project, query: RunQuery): Promise<Page<Run>> {
  let jobs = jobsOf(db, project, "run");
  const runs = db.selectFrom("runs").select("runs.id");
  const builds = filteredBuilds(db, query);
  const { build, suite, hypervisor } = query;
  if (build)
    jobs = jobs.where(
      "jobs.id",
      "in",
      runs.where(({ or }) => or({ build_id: build, base_id: build })),
    );
  if (suite)
    jobs = jobs.where(({ exists }) =>
      exists(runs.where(sql<boolean>`runs.id = jobs.id and ${SUITE} = ${suite}`)),
    );
  if (hypervisor) jobs = jobs.where("needs", "=", hypervisor);
  if (builds) jobs = jobs.where("jobs.id", "in", runs.where("build_id", "in", builds));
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

export async function saveResult(tx: Tx, job: JobRow, { raw, ...summary }: Result): Promise<void> {
  await tx
    .insertInto("results")
    .values({
      run_id: job.id,
      suite: summary.suite,
      accelerator: summary.environment.accelerator,
      summary: storedJson(summary),
      raw: storedJson(raw),
    })
    .execute();
  if (summary.partial) return;
  const project = await tx
    .selectFrom("projects")
    .select(["id", "name"])
    .where("id", "=", job.project_id)
    .executeTakeFirstOrThrow();
  await recordPoints(tx, job, await getRun(tx, project, job.id), summary);
}

/** Also cancels a build that was asked for with this run, unless another run waits for it. */
export function cancelRun(db: Database, project: Project, id: string): Promise<void> {
  return db.transaction().execute(async (tx) => {
    const run = await jobsOf(tx, project, "run")
      .innerJoin("runs", "runs.id", "jobs.id")
      .select(["build_id", "base_id", "made_build"])
      .where("jobs.id", "=", id)
      .executeTakeFirst();
    if (!run) throw noSuch("run", id);
    const build = await lockJob(tx, project, "build", run.build_id);
    const base = run.base_id && (await lockJob(tx, project, "build", run.base_id));
    await cancel(tx, await lockJob(tx, project, "run", id));
    if (base && !hasEnded(base.state)) await cancel(tx, base);
    if (!run.made_build || hasEnded(build.state)) return;
    if ((await runsWaitingFor(tx, build.id)).length === 0) await cancel(tx, build);
  });
}
