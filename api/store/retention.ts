/** What the service clears out by itself. */
import { sql } from "kysely";
import type { Project } from "../accounts/projects.ts";
import type { Context } from "../context.ts";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Database } from "../database/tables.ts";
import { lockQueue } from "../limits.ts";
import { collectBlobs, deleteJobs, unusedUploads } from "./deletion.ts";

const DAY_SECONDS = 24 * 3600;
const BUILDS_AT_ONCE = 500;

/** Old builds whose runs are all old and unpublished. One of a commit outside a pull request may yet be CI's base. */
async function expiredBuilds(db: Database, project: Project, days: number): Promise<string[]> {
  const cutOff = secondsFromNow(-days * DAY_SECONDS);
  const { rows } = await sql<{ id: string }>`
    select builds.id from builds join jobs using (id)
    where project_id = ${project.id} and finished_at < ${cutOff}
      and not is_base and (commit is null or pull_request is not null)
      and not exists (
        select from runs
        join jobs run using (id)
        left join jobs base on base.id = runs.base_id
        left join publications on publications.run_id = runs.id
        where runs.build_id = builds.id and (
          slug is not null or coalesce(run.finished_at, now()) >= ${cutOff} or base.state in ('queued', 'running', 'cancelling')
        )
      )
    limit ${BUILDS_AT_ONCE}`.execute(db);
  return rows.map(({ id }) => id);
}

/** Says whether there may be more to do. */
function tidyProject(db: Database, project: Project, retentionDays: number | undefined): Promise<boolean> {
  return db.transaction().execute(async (tx) => {
    await lockQueue(tx, project);
    await unusedUploads(tx)
      .where("project_id", "=", project.id)
      .where("created_at", "<", secondsFromNow(-DAY_SECONDS))
      .execute();
    const expired = retentionDays === undefined ? [] : await expiredBuilds(tx, project, retentionDays);
    if (expired.length > 0) await deleteJobs(tx, project, expired);
    return expired.length === BUILDS_AT_ONCE;
  });
}

export async function tidy({ db, blobs, retentionDays }: Context): Promise<void> {
  for (const project of await db.selectFrom("projects").select(["id", "name"]).execute()) {
    while (await tidyProject(db, project, retentionDays));
  }
  await db.deleteFrom("sessions").where(sql<boolean>`"expiresAt" < ${NOW}`).execute();
  await db.deleteFrom("invitations").where("expires_at", "<", NOW).execute();
  await collectBlobs(db, blobs);
}
