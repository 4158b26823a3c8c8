/** The tables as the latest migration leaves them. */
import type { ColumnType, Generated, Kysely, Selectable, Transaction } from "kysely";
import type {
  BuildOverrides,
  Conditions,
  Failure,
  ResultSummary,
  RunOverrides,
  State,
} from "../../core/api.ts";
import type { ImageDetails } from "../../core/build.ts";
import type { HypervisorName } from "../../core/hypervisors.ts";
import type { JobKind } from "../../core/jobs.ts";
import type { Comparison, Progress, RawSample, RunEnvironment, Verdict } from "../../core/result.ts";
import type { AccountTables } from "./account-tables.ts";
import type { StoredJson } from "./text.ts";

type Json<Value> = ColumnType<Value, StoredJson, StoredJson>;

type Accelerator = RunEnvironment["accelerator"];

export interface Tables extends AccountTables {
  blobs: { sha256: string; size: number; created_at: Generated<Date> };
  uploads: {
    id: Generated<string>;
    project_id: string;
    name: string;
    sha256: string;
    created_at: Generated<Date>;
  };
  jobs: {
    id: Generated<string>;
    number: Generated<number>;
    project_id: string;
    kind: JobKind;
    state: State;
    needs: Generated<string>;
    unserved: Generated<boolean>;
    attempt: Generated<number>;
    attempts_lost: Generated<number>;
    worker_id: string | null;
    lease_expires_at: Date | null;
    attempt_lines: Generated<number>;
    log_bytes: Generated<number>;
    started_by: string | null;
    idempotency_key: string | null;
    deadline_at: Date | null;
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
    reference: string | null;
    details: Json<ImageDetails> | null;
    settings: Json<BuildOverrides>;
    image_sha256: string | null;
    run_defaults: Json<RunOverrides> | null;
    commit: string | null;
    branch: string | null;
    pull_request: number | null;
    is_base: Generated<boolean>;
    submitted_at: Generated<Date>;
    sealed_env: Buffer | null;
    secret_fingerprints: Json<Record<string, string>> | null;
  };
  sboms: { build_id: string; document: string };
  commits: {
    project_id: string;
    hash: string;
    committed_at: Date | null;
    ancestors: string[];
    ordered_at: Date;
  };
  /** A view. */
  build_order: { id: string; ordered_at: Date; sort_key: string };
  build_files: { build_id: string; position: number; upload_id: string; path: string };
  runs: {
    id: string;
    build_id: string;
    made_build: boolean;
    base_id: string | null;
    settings: Json<RunOverrides>;
    progress: Json<Progress> | null;
    matrix_id: string | null;
    secret_headers: Generated<string[]>;
  };
  matrices: { id: Generated<string>; build_id: string; hypervisors: HypervisorName[] };
  run_files: { run_id: string; upload_id: string };
  results: {
    run_id: string;
    suite: string;
    accelerator: string;
    summary: Json<ResultSummary>;
    raw: Json<RawSample[]>;
  };
  series: {
    id: Generated<string>;
    project_id: string;
    program: string;
    suite: string;
    suite_version: number;
    target: string;
    metric: string;
    label: string;
    unit: string;
    better: "higher" | "lower";
    position: number;
    hardware: string;
    accelerator: Accelerator;
    conditions: Json<Conditions>;
  };
  points: {
    series_id: string;
    number: number;
    run_id: string;
    value: number;
    low: number;
    high: number;
    baseline: string | null;
    speedup: number | null;
    speedup_low: number | null;
    speedup_high: number | null;
    bound: NonNullable<Comparison["bound"]> | null;
    verdict: Verdict | null;
    regression: boolean;
  };
  publications: {
    run_id: string;
    project_id: string;
    number: number;
    slug: string;
    title: string;
    listed: boolean;
    show_settings: boolean;
    show_log: boolean;
    show_image: boolean;
  };
  standings: {
    run_id: string;
    target: string;
    workload: string | null;
    suite: string;
    suite_version: number;
    hardware: string;
    accelerator: Accelerator;
    speedup: number;
    low: number;
    high: number;
    value: number;
    unit: string;
    memory_bytes: number | null;
    boot_ms: number | null;
    size_bytes: number | null;
  };
  log_lines: { job_id: string; id: Generated<number>; created_at: Generated<Date>; text: string };
}

export type Database = Kysely<Tables>;
export type Tx = Transaction<Tables>;
export type JobRow = Selectable<Tables["jobs"]>;
export type WorkerRow = Selectable<Tables["workers"]>;
