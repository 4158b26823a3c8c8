import { type Kysely, sql } from "kysely";

// Documents are `json`, not `jsonb`, which would reorder the targets of a result and the names in an environment.
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table projects (
      id uuid primary key default gen_random_uuid(),
      name text not null unique,
      created_at timestamptz not null default now()
    );
    insert into projects (name) values ('default');

    -- Bytes are shared between projects, so a hash alone grants nothing: access is through an upload or a build.
    create table blobs (
      sha256 text primary key check (sha256 ~ '^[0-9a-f]{64}$'),
      size bigint not null check (size >= 0),
      created_at timestamptz not null default now()
    );

    create table uploads (
      id uuid primary key default gen_random_uuid(),
      project_id uuid not null references projects on delete cascade,
      name text not null,
      sha256 text not null references blobs,
      created_at timestamptz not null default now()
    );
    create index uploads_by_project on uploads (project_id);
    create index uploads_by_blob on uploads (sha256);

    create table workers (
      id uuid primary key default gen_random_uuid(),
      name text not null,
      kind text not null,
      -- Workers with the same value share processors.
      machine text not null,
      key_sha256 text not null unique,
      created_at timestamptz not null default now(),
      revoked_at timestamptz,
      -- Its last claim, and since when its claims have found the machine busy.
      claimed_at timestamptz,
      waiting_since timestamptz
    );
    create unique index workers_by_name on workers (machine, name) where revoked_at is null;

    -- What builds and runs share. Each of those has the id of its job.
    create table jobs (
      id uuid primary key default gen_random_uuid(),
      number bigint generated always as identity unique,
      project_id uuid not null references projects on delete cascade,
      kind text not null constraint jobs_kind check (kind in ('build', 'run')),
      state text not null constraint jobs_state check (
        state in ('waiting', 'queued', 'running', 'cancelling', 'succeeded', 'failed', 'cancelled')
      ),
      -- Rises with each claim, and fences off every earlier holder.
      attempt integer not null default 0,
      attempts_lost integer not null default 0,
      worker_id uuid references workers,
      lease_expires_at timestamptz,
      attempt_lines integer not null default 0,
      log_bytes integer not null default 0,
      error json,
      created_at timestamptz not null default now(),
      queued_at timestamptz,
      started_at timestamptz,
      finished_at timestamptz,
      constraint jobs_lease check ((state in ('running', 'cancelling')) = (lease_expires_at is not null)),
      constraint jobs_finish check ((state in ('succeeded', 'failed', 'cancelled')) = (finished_at is not null)),
      constraint jobs_error check ((state = 'failed') = (error is not null))
    );
    create index jobs_by_project on jobs (project_id, kind, number);
    create index jobs_queued on jobs (kind, number) where state = 'queued';
    create index jobs_leased on jobs (lease_expires_at) where lease_expires_at is not null;

    create table builds (
      id uuid primary key references jobs on delete cascade,
      name text not null,
      upload_id uuid references uploads deferrable initially deferred,
      catalog text,
      settings json not null,
      image_sha256 text references blobs,
      run_defaults json,
      constraint builds_input check (num_nonnulls(upload_id, catalog) = 1)
    );
    create index builds_by_upload on builds (upload_id);
    create index builds_by_image on builds (image_sha256);

    create table build_files (
      build_id uuid not null references builds on delete cascade,
      position integer not null,
      upload_id uuid not null references uploads deferrable initially deferred,
      path text not null,
      primary key (build_id, position)
    );
    create index build_files_by_upload on build_files (upload_id);

    create table runs (
      id uuid primary key references jobs on delete cascade,
      build_id uuid not null references builds deferrable initially deferred,
      -- One request asked for both, so cancelling the run cancels the build.
      made_build boolean not null,
      settings json not null,
      progress json
    );
    create index runs_by_build on runs (build_id);

    create table results (
      run_id uuid primary key references runs on delete cascade,
      suite text not null,
      accelerator text not null,
      summary json not null,
      raw json not null
    );

    create table log_lines (
      job_id uuid not null references jobs on delete cascade,
      id bigint generated always as identity,
      created_at timestamptz not null default now(),
      text text not null,
      primary key (job_id, id)
    );
  `.execute(db);
}
