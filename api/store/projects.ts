import type { Database } from "../database/tables.ts";

/** Every query on a user's behalf is limited to one project. */
export interface Project {
  id: string;
  name: string;
}

export function defaultProject(db: Database): Promise<Project> {
  return db
    .selectFrom("projects")
    .select(["id", "name"])
    .where("name", "=", "default")
    .executeTakeFirstOrThrow();
}
