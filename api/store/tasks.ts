/** What a worker is told about the job that it holds. */

import type { RunOverrides } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { STANDARD_MEMORY_MIB } from "../../core/history.ts";
import type { BuildTask, JobFile, RunTask, Task } from "../../core/jobs.ts";
import { overlay } from "../../core/settings/index.ts";
import { openSecrets } from "../accounts/secrets.ts";
import type { Context } from "../context.ts";
import type { Database, JobRow } from "../database/tables.ts";
import { type Limits, MIB, requireWithinMemory } from "../limits.ts";
import { openSecretEnv } from "./secret-env.ts";

function jobFile(blob: { sha256: string; created_at: Date }): JobFile {
  return { sha256: blob.sha256, storedAt: blob.created_at.toISOString() };
}

async function buildTask(db: Database, { id, project_id }: JobRow): Promise<BuildTask> {
  const uploads = db
    .selectFrom("uploads")
    .innerJoin("blobs", "blobs.sha256", "uploads.sha256")
    .select(["uploads.name", "blobs.sha256", "blobs.created_at"]);
  const build = await db.selectFrom("builds").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
  const upload = await uploads.where("uploads.id", "=", build.upload_id).executeTakeFirst();
  const files = await uploads
    .innerJoin("build_files", "build_files.upload_id", "uploads.id")
    .select("path")
    .where("build_id", "=", id)
    .orderBy("position")
    .execute();
  const asking = db
    .selectFrom("runs")
    .select("settings")
    .where("build_id", "=", id)
    .where("made_build", "=", true);
  const named = build.reference ? { reference: build.reference } : { catalog: String(build.catalog) };
  return {
    kind: "build",
    input: upload ? { file: jobFile(upload), name: upload.name } : named,
    files: files.map((file) => ({ file: jobFile(file), path: file.path })),
    settings: build.settings,
    project: project_id,
    workload: (await asking.executeTakeFirst())?.settings,
    secrets: {},
    registries: {},
  };
}

async function imageOf(db: Database, buildId: string): Promise<JobFile> {
  const blobs = db.selectFrom("builds").innerJoin("blobs", "blobs.sha256", "builds.image_sha256");
  return jobFile(await blobs.selectAll("blobs").where("builds.id", "=", buildId).executeTakeFirstOrThrow());
}

/** Its settings are its own over its input's. */
async function readRun(db: Database, id: string) {
  const { run_defaults, settings, ...run } = await db
    .selectFrom("runs")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .leftJoin("blobs", "blobs.sha256", "builds.image_sha256")
    .select(["runs.settings", "run_defaults", "build_id", "base_id", "blobs.size as image_bytes"])
    .where("runs.id", "=", id)
    .executeTakeFirstOrThrow();
  return { ...run, settings: overlay([run_defaults ?? {}, settings]) };
}

/** No less than what a runner would give the image: the standard, and what is loaded beyond 64 MiB in steps of 64. */
function mostDefaultMemoryMib(imageBytes: number): number {
  const loadedMib = imageBytes / MIB + 16;
  return STANDARD_MEMORY_MIB + 64 * (Math.ceil(loadedMib / 64) - 1);
}

/** A run's merged settings. It throws if they ask for more than the limits, and cuts a default that would pass one. */
export async function checkedSettings(db: Database, runId: string, limits: Limits): Promise<RunOverrides> {
  const { settings, image_bytes } = await readRun(db, runId);
  requireWithinMemory(settings, limits);
  const fits = settings.memoryMib !== undefined || mostDefaultMemoryMib(image_bytes ?? 0) <= limits.memoryMib;
  return fits ? settings : { ...settings, memoryMib: limits.memoryMib };
}

/** Nothing keeps a load's build from being deleted while its run waits. */
async function loadImageOf(db: Database, projectId: string, buildId: string): Promise<JobFile> {
  const blob = await db
    .selectFrom("builds")
    .innerJoin("jobs", "jobs.id", "builds.id")
    .innerJoin("blobs", "blobs.sha256", "builds.image_sha256")
    .selectAll("blobs")
    .where("builds.id", "=", buildId)
    .where("jobs.project_id", "=", projectId)
    .executeTakeFirst();
  if (blob) return jobFile(blob);
  throw new UnikilnError(
    "not_found",
    "The build of this run's load command has been deleted. Make it again.",
  );
}

async function runTask(db: Database, { id, project_id }: JobRow): Promise<RunTask> {
  const run = await readRun(db, id);
  const uploads = await db
    .selectFrom("run_files")
    .innerJoin("uploads", "uploads.id", "run_files.upload_id")
    .innerJoin("blobs", "blobs.sha256", "uploads.sha256")
    .select(["upload_id", "blobs.sha256", "blobs.created_at"])
    .where("run_id", "=", id)
    .execute();
  return {
    kind: "run",
    ...(uploads.length > 0 && {
      uploads: Object.fromEntries(uploads.map((it) => [it.upload_id, jobFile(it)])),
    }),
    image: await imageOf(db, run.build_id),
    base: run.base_id ? await imageOf(db, run.base_id) : undefined,
    loadImage: run.settings.loadBuild ? await loadImageOf(db, project_id, run.settings.loadBuild) : undefined,
    settings: run.settings,
    env: {},
    headers: {},
  };
}

/** It has no secrets. */
export function taskOf(db: Database, job: JobRow): Promise<Task> {
  return job.kind === "build" ? buildTask(db, job) : runTask(db, job);
}

/** The task for the worker that has claimed the job, with its secrets and within the limits. */
export async function claimedTask(
  db: Database,
  job: JobRow,
  { key, limits }: Pick<Context, "key" | "limits">,
): Promise<Task> {
  const task = Object.assign(await taskOf(db, job), await openSecrets(db, key, job.project_id, job.kind));
  const secretEnvOf = (buildId: string) => openSecretEnv(db, key, job.project_id, buildId);
  if (task.kind === "build")
    return { ...task, guests: { env: await secretEnvOf(job.id), maxMemoryMib: limits.memoryMib } };
  const { build_id, base_id } = await readRun(db, job.id);
  return {
    ...task,
    settings: await checkedSettings(db, job.id, limits),
    env: { ...task.env, ...(await secretEnvOf(build_id)) },
    baseEnv: base_id ? { ...task.env, ...(await secretEnvOf(base_id)) } : undefined,
  };
}

/** Whether the task names the blob. A worker may read no other. */
export function needsBlob(task: Task, sha256: string): boolean {
  if (task.kind === "run")
    return [task.image, task.base, task.loadImage, ...Object.values(task.uploads ?? {})].some(
      (file) => file?.sha256 === sha256,
    );
  return [task.input, ...task.files].some((item) => "file" in item && item.file.sha256 === sha256);
}
