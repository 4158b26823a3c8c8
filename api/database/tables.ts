/** The tables as the latest migration leaves them. */
import type { ColumnType, Generated, Kysely, Selectable, Transaction } from "kysely";
import type { BuildOverrides, Failure, ResultSummary, RunOverrides, State } from "../../core/api.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Progress, RawSample } from "../../core/result.ts";
import type { StoredJson } from "./text.ts";

type Json<Value> = ColumnType<Value, StoredJson, StoredJson>;

export interface Tables {
  projects: { id: Generated<string>; name: string; created_at: Generated<Date> };
  blobs: { sha256: string; size: number; created_at: Generated<Date> };
  uploads: {
    id: Generated<string>;
    project_id: string;
    name: string;
    sha256: string;
    created_at: Generated<Date>;
  };
  workers: {
    id: Generated<string>;
    name: string;
    kind: JobKind;
    machine: string;
    key_sha256: string;
    created_at: Generated<Date>;
    revoked_at: Date | null;
    claimed_at: Date | null;
    waiting_since: Date | null;
  };
  jobs: {
    id: Generated<string>;
    number: Generated<number>;
    project_id: string;
    kind: JobKind;
    state: State;
    attempt: Generated<number>;
    attempts_lost: Generated<number>;
    worker_id: string | null;
    lease_expires_at: Date | null;
    attempt_lines: Generated<number>;
    log_bytes: Generated<number>;
    error: Json<Failure> | null;
    created_at: Generated<Date>;
    queued_at: Date | null;
    started_at: Date | null;
    finished_at: Date | null;
  };
  builds: {
    id: string;
    name: string;
    upload_id: string | null;
    catalog: string | null;
    settings: Json<BuildOverrides>;
    image_sha256: string | null;
    run_defaults: Json<RunOverrides> | null;
  };
  build_files: { build_id: string; position: number; upload_id: string; path: string };
  runs: {
    id: string;
    build_id: string;
    made_build: boolean;
    settings: Json<RunOverrides>;
    progress: Json<Progress> | null;
  };
  results: {
    run_id: string;
    suite: string;
    accelerator: string;
    summary: Json<ResultSummary>;
    raw: Json<RawSample[]>;
  };
  log_lines: { job_id: string; id: Generated<number>; created_at: Generated<Date>; text: string };
}

export type Database = Kysely<Tables>;
export type Tx = Transaction<Tables>;
export type JobRow = Selectable<Tables["jobs"]>;
export type WorkerRow = Selectable<Tables["workers"]>;
