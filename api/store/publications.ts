/** Published runs. A slug is the only way in for a stranger, and publishing again after unpublishing makes a new one. */
import { randomBytes } from "node:crypto";
import type { Selectable } from "kysely";
import type { Publication, Run } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, JobRow, Tables, Tx } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { standingsOf } from "./standings.ts";

export type Choices = Omit<Publication, "slug" | "title"> & { title?: string };

function publicationOf(row: Selectable<Tables["publications"]>): Publication {
  const { slug, title, listed } = row;
  return {
    slug,
    title,
    listed,
    showSettings: row.show_settings,
    showLog: row.show_log,
    showImage: row.show_image,
  };
}

export async function publicationsOf(db: Database, runIds: string[]): Promise<Map<string, Publication>> {
  if (runIds.length === 0) return new Map();
  const rows = await db.selectFrom("publications").selectAll().where("run_id", "in", runIds).execute();
  return new Map(rows.map((row) => [row.run_id, publicationOf(row)]));
}

/** `job` is the run's, locked. A run that is already published keeps its link. */
export async function publish(tx: Tx, job: JobRow, run: Run, choices: Choices): Promise<Publication> {
  if (!run.result) {
    throw new UnikilnError(
      "conflict",
      `Only a result can be published, and this run's state is ${run.state}.`,
    );
  }
  const standings = choices.listed ? standingsOf(run, run.result) : [];
  const changes = {
    title: storedText(choices.title ?? run.build.name),
    listed: choices.listed,
    show_settings: choices.showSettings,
    show_log: choices.showLog,
    show_image: choices.showImage,
  };
  const slug = randomBytes(16).toString("base64url");
  const row = await tx
    .insertInto("publications")
    .values({ run_id: job.id, project_id: job.project_id, number: job.number, slug, ...changes })
    .onConflict((conflict) => conflict.column("run_id").doUpdateSet(changes))
    .returningAll()
    .executeTakeFirstOrThrow();
  await tx.deleteFrom("standings").where("run_id", "=", job.id).execute();
  if (standings.length > 0) await tx.insertInto("standings").values(standings).execute();
  return publicationOf(row);
}

export async function unpublish(db: Database, job: JobRow): Promise<void> {
  await db.deleteFrom("publications").where("run_id", "=", job.id).execute();
}

const published = (db: Database) =>
  db.selectFrom("publications").innerJoin("projects", "projects.id", "publications.project_id");

export async function findPublished(
  db: Database,
  slug: string,
): Promise<{ project: Project; runId: string; publication: Publication }> {
  const row = await published(db)
    .selectAll("publications")
    .select("name")
    .where("slug", "=", slug)
    .executeTakeFirst();
  if (!row)
    throw new UnikilnError("not_found", "Nothing is published at this link. Ask its owner for a new one.");
  return {
    project: { id: row.project_id, name: row.name },
    runId: row.run_id,
    publication: publicationOf(row),
  };
}
