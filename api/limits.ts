/** What one request, project or account may take of the service. Each refusal names the variable that raises its limit. */
import { sql } from "kysely";
import type { User } from "../core/accounts.ts";
import type { Failure, RunOverrides } from "../core/api.ts";
import { DEFAULTS, type Environment } from "../core/environment/read.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Project } from "./accounts/projects.ts";
import type { Database, Tx } from "./database/tables.ts";

export const MIB = 2 ** 20;

const LIMIT_VARIABLES = {
  uploadMib: "UNIKILN_MAX_UPLOAD_MIB",
  storageMib: "UNIKILN_MAX_STORAGE_MIB",
  memoryMib: "UNIKILN_MAX_MEMORY_MIB",
  jobMinutes: "UNIKILN_MAX_JOB_MINUTES",
  logMib: "UNIKILN_MAX_LOG_MIB",
  unfinishedJobs: "UNIKILN_MAX_QUEUED_JOBS",
  projects: "UNIKILN_MAX_PROJECTS",
  requestsPerMinute: "UNIKILN_MAX_REQUESTS_PER_MINUTE",
} as const;

export type Limits = Record<keyof typeof LIMIT_VARIABLES, number>;

export function limitsIn(environment: Environment): Limits {
  const entries = Object.entries(LIMIT_VARIABLES).map(([limit, variable]) => [limit, environment[variable]]);
  return Object.fromEntries(entries) as Limits;
}

export const STANDARD_LIMITS: Limits = limitsIn(DEFAULTS);

export const raise = (limit: keyof Limits): string =>
  `have the service started with a higher ${LIMIT_VARIABLES[limit]}`;

export function requireWithinMemory({ memoryMib = 0 }: RunOverrides, limits: Limits): void {
  if (memoryMib <= limits.memoryMib) return;
  throw new UnikilnError(
    "invalid_request",
    `A guest may have ${limits.memoryMib} MiB here. Ask for less, or ${raise("memoryMib")}.`,
  );
}

/** A worker does not know the limit, so its remedy for a lack of memory may be one that would be refused. */
export function withMemoryRemedy(failure: Failure, limits: Limits): Failure {
  const [, had] = /in a guest of (\d+) MiB/.exec(failure.message) ?? [];
  const [advice, needed] =
    /Give it (?:more memory|(\d+) MiB at the very least)\./.exec(failure.message) ?? [];
  const least = needed ? Number(needed) : Number(had) + 1;
  if (failure.code !== "out_of_memory" || !advice || !(least > limits.memoryMib)) return failure;
  const remedy = `A guest may have only ${limits.memoryMib} MiB here. Make it need less, or ${raise("memoryMib")}.`;
  return {
    ...failure,
    message: failure.message.replace(advice, needed ? `It needs ${needed} MiB. ${remedy}` : remedy),
  };
}

/**
 * Call it before adding a project. One counts against its creator until it is deleted, whoever owns it by then.
 * Otherwise two accounts could hand each other any number.
 */
export async function requireWithinProjects(tx: Tx, user: User, limits: Limits): Promise<void> {
  // One account's requests take turns, so that a burst cannot pass the limit.
  await tx.selectFrom("users").select("id").where("id", "=", user.id).forNoKeyUpdate().execute();
  const created = await tx.selectFrom("projects").select("id").where("created_by", "=", user.id).execute();
  if (created.length < limits.projects) return;
  throw new UnikilnError(
    "limit_reached",
    `An account may create ${limits.projects} projects, and you have created ${created.length}. Delete one, or ${raise("projects")}.`,
  );
}

/** Requests that add jobs to one project take turns, so that a burst cannot pass the limit. Take this before any row lock. */
export async function lockQueue(tx: Tx, project: Project): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${`queue ${project.id}`}, 0))`.execute(tx);
}

/** Call it once the jobs are added: it throws, and so undoes them. */
export async function requireWithinQueue(tx: Tx, project: Project, limits: Limits): Promise<void> {
  const { count } = await tx
    .selectFrom("jobs")
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .where("project_id", "=", project.id)
    .where("finished_at", "is", null)
    .executeTakeFirstOrThrow();
  if (count <= limits.unfinishedJobs) return;
  throw new UnikilnError(
    "limit_reached",
    `A project may have ${limits.unfinishedJobs} unfinished builds and runs. Wait, cancel some, or ${raise("unfinishedJobs")}.`,
  );
}

/** Bytes that two uploads or builds share count once. */
export async function requireStorage(
  db: Database,
  project: Pick<Project, "id">,
  limits: Limits,
  more = 0,
): Promise<void> {
  const uploads = db.selectFrom("uploads").select("sha256").where("project_id", "=", project.id);
  const images = db
    .selectFrom("builds")
    .innerJoin("jobs", "jobs.id", "builds.id")
    .select((build) => build.ref("image_sha256").$notNull().as("sha256"))
    .where("project_id", "=", project.id);
  const { bytes } = await db
    .selectFrom("blobs")
    .select(sql<number>`coalesce(sum(size), 0)::float8`.as("bytes"))
    .where("sha256", "in", uploads.union(images))
    .executeTakeFirstOrThrow();
  if (bytes + more <= limits.storageMib * MIB) return;
  throw new UnikilnError(
    "limit_reached",
    `A project may store ${limits.storageMib} MiB of uploads and images. Delete some runs, or ${raise("storageMib")}.`,
  );
}
