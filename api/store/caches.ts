/**
 * Which of builders' caches may stay. A cache holds a project's files in images and layers that its builds share, so
 * one build's bytes cannot be picked out. Deleting a build therefore starts a new generation, with an empty cache.
 */
import { sql } from "kysely";
import { NOW } from "../database/connect.ts";
import type { Database, Tx } from "../database/tables.ts";

/** A project's id, and from the second generation on, its number. */
const OWNER = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:-\d+)?$/;

function ownerOf({ id, cache_generation }: { id: string; cache_generation: number }): string {
  return cache_generation === 0 ? id : `${id}-${cache_generation}`;
}

/** The owner of the cache that the project's next build uses. */
export async function cacheOwnerOf(db: Database, projectId: string): Promise<string> {
  const project = db.selectFrom("projects").select(["id", "cache_generation"]).where("id", "=", projectId);
  return ownerOf(await project.executeTakeFirstOrThrow());
}

/**
 * Call it when deleting builds, the last of which ended at `lastBuiltAt`. If that was before the present cache began,
 * the cache stays. So retention empties it only once in each of its periods.
 */
export async function retireCache(tx: Tx, projectId: string, lastBuiltAt: Date): Promise<void> {
  await tx
    .updateTable("projects")
    .set(({ eb }) => ({ cache_generation: eb("cache_generation", "+", 1), cache_started_at: NOW }))
    .where("id", "=", projectId)
    .where("cache_started_at", "<=", lastBuiltAt)
    .execute();
}

/** Those of `owners` that are a deleted project or a past generation. Any other name, such as "local", is left alone. */
export async function obsoleteCaches(db: Database, owners: string[]): Promise<string[]> {
  const projectIdOf = (owner: string): string | undefined => OWNER.exec(owner)?.[1];
  const projects = await db
    .selectFrom("projects")
    .select(["id", "cache_generation"])
    // Builders may share a folder, and another's build may still be using the past generation.
    .select(({ exists, selectFrom }) =>
      exists(
        selectFrom("jobs")
          .select("jobs.id")
          .whereRef("project_id", "=", "projects.id")
          .where("kind", "=", "build")
          .where("lease_expires_at", "is not", null)
          .whereRef("started_at", "<=", "cache_started_at"),
      ).as("pastInUse"),
    )
    .where("id", "=", sql<string>`any(${owners.flatMap((owner) => projectIdOf(owner) ?? [])}::uuid[])`)
    .execute();
  return owners.filter((owner) => {
    const id = projectIdOf(owner);
    const project = projects.find((it) => it.id === id);
    return project ? owner !== ownerOf(project) && !project.pastInUse : id !== undefined;
  });
}
