import { type Kysely, sql } from "kysely";

// Points and standings repeat what results hold, in a form that charts and boards can read without parsing any.
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table builds
      add commit text,
      add branch text,
      add pull_request integer,
      -- A container image, as the input.
      add reference text,
      add details json,
      drop constraint builds_input,
      add constraint builds_input check (num_nonnulls(upload_id, catalog, reference) = 1),
      -- A copy that was made for one run to be compared with.
      add is_base boolean not null default false;
    create index builds_by_commit on builds (commit text_pattern_ops);
    create index builds_by_branch on builds (branch);
    create index builds_by_name on builds (name);

    alter table runs add base_id uuid references builds deferrable initially deferred;
    create index runs_by_base on runs (base_id);

    -- The uploads that a run's settings name, so that they are kept as long as it is.
    create table run_files (
      run_id uuid not null references runs on delete cascade,
      upload_id uuid not null references uploads deferrable initially deferred,
      primary key (run_id, upload_id)
    );
    create index run_files_by_upload on run_files (upload_id);

    alter table jobs add idempotency_key text, add deadline_at timestamptz;
    create unique index jobs_by_key on jobs (project_id, idempotency_key) where idempotency_key is not null;
    drop index jobs_queued;
    create index jobs_queued on jobs (kind, project_id, number) where state = 'queued';
    create index jobs_unfinished on jobs (project_id, number) where finished_at is null;
    create index jobs_unsuccessful on jobs (project_id, state, number) where state <> 'succeeded';

    create table series (
      id uuid primary key default gen_random_uuid(),
      project_id uuid not null references projects on delete cascade,
      program text not null,
      suite text not null,
      suite_version integer not null,
      target text not null,
      metric text not null,
      label text not null,
      unit text not null,
      better text not null,
      -- The metric's place in its suite: the headline has 0.
      position integer not null,
      hardware text not null,
      accelerator text not null,
      constraint series_key unique (project_id, program, suite, suite_version, target, metric, hardware, accelerator)
    );

    create table points (
      series_id uuid not null references series on delete cascade,
      -- The run's job number.
      number bigint not null,
      run_id uuid not null references runs on delete cascade,
      value float8 not null,
      low float8 not null,
      high float8 not null,
      baseline text,
      speedup float8,
      speedup_low float8,
      speedup_high float8,
      verdict text,
      primary key (series_id, number)
    );
    create index points_by_run on points (run_id);

    create table publications (
      run_id uuid primary key references results on delete cascade,
      project_id uuid not null references projects on delete cascade,
      number bigint not null,
      slug text not null unique,
      title text not null,
      listed boolean not null,
      show_settings boolean not null,
      show_log boolean not null,
      show_image boolean not null
    );
    create index publications_by_project on publications (project_id, number);

    -- A listed run's targets, each against Linux.
    create table standings (
      run_id uuid not null references publications on delete cascade,
      target text not null,
      -- The catalog's entry, if this is a standard workload run in the standard way.
      workload text,
      suite text not null,
      suite_version integer not null,
      hardware text not null,
      accelerator text not null,
      speedup float8 not null,
      low float8 not null,
      high float8 not null,
      value float8 not null,
      unit text not null,
      memory_bytes float8,
      boot_ms float8,
      size_bytes float8,
      primary key (run_id, target)
    );
    create index standings_by_board on standings (hardware, accelerator, suite, suite_version);
  `.execute(db);
}
