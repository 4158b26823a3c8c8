import type { Upload } from "../../core/api.ts";
import { isDockerfilePath } from "../../core/dockerfile.ts";
import { UnikilnError } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import type { Project } from "../accounts/projects.ts";
import type { Arrival } from "../blobs.ts";
import type { Context } from "../context.ts";
import type { Database, Tx } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { MIB } from "../limits.ts";

/** Holds the row until the transaction ends, so that no collection removes the file in between. */
export async function recordBlob(tx: Tx, { place, ...blob }: Arrival): Promise<void> {
  await tx
    .insertInto("blobs")
    .values(blob)
    .onConflict((conflict) => conflict.column("sha256").doUpdateSet({ size: blob.size }))
    .execute();
  await place();
}

export async function createUpload(tx: Tx, project: Project, name: string, blob: Arrival): Promise<Upload> {
  await recordBlob(tx, blob);
  const row = await tx
    .insertInto("uploads")
    .values({ project_id: project.id, name: storedText(name), sha256: blob.sha256 })
    .returningAll()
    .executeTakeFirstOrThrow();
  return {
    id: row.id,
    name: row.name,
    size: blob.size,
    sha256: blob.sha256,
    createdAt: row.created_at.toISOString(),
  };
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

/** Null unless the upload has a Dockerfile's name, and is text of a size that a form can edit. */
export async function readDockerfile(
  { db, blobs }: Pick<Context, "db" | "blobs">,
  id: string,
): Promise<string | null> {
  const upload = await db
    .selectFrom("uploads")
    .innerJoin("blobs", "blobs.sha256", "uploads.sha256")
    .select(["name", "blobs.sha256", "size"])
    .where("id", "=", id)
    .executeTakeFirst();
  if (!upload || !isDockerfilePath(upload.name) || upload.size > MIB) return null;
  const text = decodeText(await blobs.readerOf(upload)(0, upload.size));
  return text.includes("\0") ? null : text;
}
