/** A project's secrets. They are opened only for the worker that holds one of its runs. */
import type { Secret, SecretUse } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { RunTask } from "../../core/jobs.ts";
import { NOW } from "../database/connect.ts";
import type { Database } from "../database/tables.ts";
import type { ServiceKey } from "./keys.ts";
import type { Project } from "./projects.ts";

const secretsOf = (db: Database, projectId: string) =>
  db.selectFrom("secrets").selectAll().where("project_id", "=", projectId).orderBy("name").execute();

export async function listSecrets(db: Database, project: Project): Promise<Secret[]> {
  const rows = await secretsOf(db, project.id);
  return rows.map(({ name, use, updated_at }) => ({ name, use, updatedAt: updated_at.toISOString() }));
}

export async function setSecret(
  db: Database,
  key: ServiceKey,
  project: Project,
  { name, use, value }: { name: string; use: SecretUse; value: string },
): Promise<void> {
  const changes = { use, sealed: key.seal(value, `${project.id}/${name}`), updated_at: NOW };
  await db
    .insertInto("secrets")
    .values({ project_id: project.id, name, ...changes })
    .onConflict((secret) => secret.columns(["project_id", "name"]).doUpdateSet(changes))
    .execute();
}

export async function deleteSecret(db: Database, project: Project, name: string): Promise<void> {
  const { numDeletedRows } = await db
    .deleteFrom("secrets")
    .where("project_id", "=", project.id)
    .where("name", "=", name)
    .executeTakeFirstOrThrow();
  if (numDeletedRows === 0n)
    throw new UnikilnError("not_found", `There is no secret ${name}. Check the list.`);
}

export type OpenSecrets = Pick<RunTask, "env" | "headers">;

export async function openSecrets(db: Database, key: ServiceKey, projectId: string): Promise<OpenSecrets> {
  const opened: Record<SecretUse, [string, string][]> = { env: [], header: [] };
  for (const { name, use, sealed } of await secretsOf(db, projectId)) {
    const value = key.open(sealed, `${projectId}/${name}`);
    if (value === undefined) {
      throw new UnikilnError(
        "invalid_config",
        `The secret ${name} was stored under another key than the service now has. Set it again.`,
      );
    }
    opened[use].push([name, value]);
  }
  return { env: Object.fromEntries(opened.env), headers: Object.fromEntries(opened.header) };
}
