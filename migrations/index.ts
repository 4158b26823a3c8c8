/** Every migration, applied in the order of its name. A released one is never edited: add another. */
import type { Migration } from "kysely";
import * as jobs from "./0001-jobs.ts";
import * as accounts from "./0002-accounts.ts";
import * as history from "./0003-history.ts";
import * as grafana from "./0004-grafana.ts";
import * as runners from "./0005-runners.ts";
import * as commits from "./0006-commits.ts";
import * as withdrawal from "./0007-withdrawal.ts";
import * as origins from "./0008-origins.ts";
import * as sboms from "./0009-sboms.ts";

export const MIGRATIONS: Record<string, Migration> = {
  "0001-jobs": jobs,
  "0002-accounts": accounts,
  "0003-history": history,
  "0004-grafana": grafana,
  "0005-runners": runners,
  "0006-commits": commits,
  "0007-withdrawal": withdrawal,
  "0008-origins": origins,
  "0009-sboms": sboms,
};
