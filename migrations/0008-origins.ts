import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- Null for the jobs so far.
    alter table jobs add started_by uuid references users on delete set null;

    -- One build's runs on several hypervisors. It outlasts any of those runs.
    create table matrices (
      id uuid primary key default gen_random_uuid(),
      build_id uuid not null references builds on delete cascade,
      -- Those that a runner offered at the time, and so got a run.
      hypervisors text[] not null
    );
    create index matrices_by_build on matrices (build_id);

    alter table runs
      add matrix_id uuid references matrices on delete set null,
      -- The names of the project's header secrets when a runner took the run.
      add secret_headers text[] not null default '{}';
    create index runs_by_matrix on runs (matrix_id) where matrix_id is not null;

    -- An invited address has no account yet. It joins when its link is used.
    create table invited_members (
      project_id uuid not null references projects on delete cascade,
      email text not null,
      role text not null,
      primary key (project_id, email)
    );
  `.execute(db);
}
