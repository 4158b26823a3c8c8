/** Every migration, applied in the order of its name. A released one is never edited: add another. */
import type { Migration } from "kysely";
import * as jobs from "./0001-jobs.ts";

export const MIGRATIONS: Record<string, Migration> = {
  "0001-jobs": jobs,
};
