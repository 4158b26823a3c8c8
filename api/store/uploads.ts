import type { Upload } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { StoredBlob } from "../blobs.ts";
import type { Database } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import type { Project } from "./projects.ts";

export async function recordBlob(db: Database, blob: StoredBlob): Promise<void> {
  await db
    .insertInto("blobs")
    .values(blob)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function createUpload(
  db: Database,
  project: Project,
  name: string,
  blob: StoredBlob,
): Promise<Upload> {
  await recordBlob(db, blob);
  const row = await db
    .insertInto("uploads")
    .values({ project_id: project.id, name: storedText(name), sha256: blob.sha256 })
    .returningAll()
    .executeTakeFirstOrThrow();
  return { id: row.id, name: row.name, ...blob, createdAt: row.created_at.toISOString() };
}

/** Throws unless the project holds the upload. */
export async function uploadName(db: Database, project: Project, id: string): Promise<string> {
  const row = await db
    .selectFrom("uploads")
    .select("name")
    .where("id", "=", id)
    .where("project_id", "=", project.id)
    .executeTakeFirst();
  if (!row) throw new UnikilnError("not_found", `There is no upload ${id}. Upload the file again.`);
  return row.name;
}
