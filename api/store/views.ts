/** What the public forms of builds and runs share. */
import { sql } from "kysely";
import type { BuildQuery, Page, Revision } from "../../core/api.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, JobRow, Tables } from "../database/tables.ts";

/** The address of the account that asked for a row of `jobs`. */
export const STARTER = sql<string | null>`(select email from users where users.id = jobs.started_by)`.as(
  "starter",
);

export function jobsOf(db: Database, project: Project, kind: JobKind) {
  return db
    .selectFrom("jobs")
    .selectAll("jobs")
    .select(STARTER)
    .where("jobs.project_id", "=", project.id)
    .where("jobs.kind", "=", kind);
}

export type JobSelection = ReturnType<typeof jobsOf>;

/** Selects one job more than the page holds, which tells `toPage` whether another page follows. */
export function paged(jobs: JobSelection, { limit, cursor, state }: BuildQuery): JobSelection {
  if (state) jobs = jobs.where("jobs.state", "=", state);
  if (cursor) jobs = jobs.where("jobs.number", "<", Number(cursor));
  return jobs.orderBy("jobs.number", "desc").limit(limit + 1);
}

export interface Numbered<Item> {
  number: number;
  item: Item;
}

export function toPage<Item>(rows: Numbered<Item>[], limit: number): Page<Item> {
  const shown = rows.slice(0, limit);
  return {
    items: shown.map((row) => row.item),
    next: rows.length > limit ? String(shown.at(-1)?.number) : null,
  };
}

export function jobFields(job: JobRow & { starter: string | null }) {
  return {
    id: job.id,
    state: job.state,
    attempt: job.attempt,
    error: job.error,
    startedBy: job.starter,
    createdAt: job.created_at.toISOString(),
    startedAt: job.started_at?.toISOString() ?? null,
    finishedAt: job.finished_at?.toISOString() ?? null,
  };
}

export function revisionOf(build: Pick<Tables["builds"], "commit" | "branch" | "pull_request">): Revision {
  return {
    commit: build.commit ?? undefined,
    branch: build.branch ?? undefined,
    pullRequest: build.pull_request ?? undefined,
  };
}
