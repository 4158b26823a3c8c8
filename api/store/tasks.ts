/** What a worker is told about the job that it holds. */
import type { BuildTask, JobFile, RunTask, Task } from "../../core/jobs.ts";
import type { Database, JobRow } from "../database/tables.ts";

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

/** The secrets are added when the job is claimed. */
async function runTask(db: Database, id: string): Promise<RunTask> {
  const run = await db
    .selectFrom("runs")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .select(["runs.settings", "run_defaults", "build_id", "base_id"])
    .where("runs.id", "=", id)
    .executeTakeFirstOrThrow();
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
    settings: { ...run.run_defaults, ...run.settings },
    env: {},
    headers: {},
  };
}

export function taskOf(db: Database, job: JobRow): Promise<Task> {
  return job.kind === "build" ? buildTask(db, job) : runTask(db, job.id);
}

/** Whether the task names the blob. A worker may read no other. */
export function needsBlob(task: Task, sha256: string): boolean {
  if (task.kind === "run")
    return [task.image, task.base, ...Object.values(task.uploads ?? {})].some(
      (file) => file?.sha256 === sha256,
    );
  return [task.input, ...task.files].some((item) => "file" in item && item.file.sha256 === sha256);
}
