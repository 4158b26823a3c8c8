/** A project's secrets. They are opened only for the worker that holds one of its jobs. */
import type { NewSecret, Secret, SecretUse } from "../../core/accounts.ts";
import type { Environment } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { JobKind } from "../../core/jobs.ts";
import { RUN_SETTINGS } from "../../core/settings/index.ts";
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

function faultOf(name: string, use: SecretUse, value: string): string | undefined {
  if (use === "registry")
    return /^[^:]+:./s.test(value) ? undefined : "A registry's login must be USER:PASSWORD.";
  if (/[.:]/.test(name))
    return `Only a registry's login may be named ${name}. Use letters, digits, '_' and '-'.`;
  if (use !== "header") return undefined;
  if (!RUN_SETTINGS.headers.schema.safeParse({ [name]: "" }).success)
    return `The header ${name} frames the request, so the load sets it itself. Choose another name.`;
  return /^[ -~]+$/.test(value) ? undefined : "A header's value must be one line of ASCII.";
}

/** Without a `use`, the secret keeps the one that it has, so that a new value never reaches more jobs than the old. */
export function setSecret(
  db: Database,
  key: ServiceKey,
  project: Project,
  { name, use, value }: NewSecret & { name: string },
): Promise<void> {
  const changes = { sealed: key.seal(value, `${project.id}/${name}`), updated_at: NOW };
  return db.transaction().execute(async (tx) => {
    const stored = await tx
      .insertInto("secrets")
      .values({ project_id: project.id, name, use: use ?? "env", ...changes })
      .onConflict((secret) => secret.columns(["project_id", "name"]).doUpdateSet({ use, ...changes }))
      .returning("use")
      .executeTakeFirstOrThrow();
    // Only now is the use known. Throwing undoes the change.
    const fault = faultOf(name, stored.use, value);
    if (fault) throw new UnikilnError("invalid_request", fault);
  });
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

/** The field of a task that each use fills. A builder never gets a run's secrets, nor a runner a build's. */
const FIELDS: Record<JobKind, Partial<Record<SecretUse, string>>> = {
  run: { env: "env", header: "headers" },
  build: { build: "secrets", registry: "registries" },
};

export async function openSecrets(
  db: Database,
  key: ServiceKey,
  projectId: string,
  kind: JobKind,
): Promise<Record<string, Environment>> {
  const opened: Record<string, Environment> = {};
  for (const { name, use, sealed } of await secretsOf(db, projectId)) {
    const field = FIELDS[kind][use];
    if (!field) continue;
    const value = key.open(sealed, `${projectId}/${name}`);
    if (value === undefined) {
      throw new UnikilnError(
        "invalid_config",
        `The secret ${name} was stored under another key than the service now has. Set it again.`,
      );
    }
    opened[field] = { ...opened[field], [name]: value };
  }
  return opened;
}
