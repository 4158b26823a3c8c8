import { type Kysely, sql } from "kysely";

// Grafana runs any SQL that its role allows, so the role has these views and nothing else.
export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    create schema grafana;

    create view grafana.measurements as
      select jobs.finished_at as time, projects.name as project, program, suite, suite_version, target, metric, unit,
        position = 0 as headline, hardware, accelerator, builds.commit, builds.branch, points.run_id as run,
        value, low, high, baseline, speedup, speedup_low, speedup_high, verdict
      from points
      join series on series.id = points.series_id
      join projects on projects.id = series.project_id
      join jobs on jobs.id = points.run_id
      join runs on runs.id = points.run_id
      join builds on builds.id = runs.build_id;

    create view grafana.jobs as
      select jobs.id, projects.name as project, kind, state, attempt, error ->> 'code' as error_code,
        jobs.created_at, started_at, finished_at,
        extract(epoch from started_at - queued_at)::float8 as wait_seconds,
        extract(epoch from finished_at - started_at)::float8 as work_seconds
      from jobs join projects on projects.id = jobs.project_id;

    create view grafana.workers as
      select name, kind, machine, claimed_at,
        exists (select from jobs where worker_id = workers.id and lease_expires_at is not null) as busy
      from workers where revoked_at is null;
  `.execute(db);
  await admitGrafana(db);
}

/** A role belongs to the server, which another database may share, and whose owner may not let us make one. */
export async function admitGrafana<Tables>(db: Kysely<Tables>): Promise<void> {
  await sql`
    do $$ begin
      create role unikiln_grafana login;
    exception when duplicate_object or unique_violation or insufficient_privilege then null;
    end $$;
    do $$ begin
      grant usage on schema grafana to unikiln_grafana;
      grant select on all tables in schema grafana to unikiln_grafana;
    exception when undefined_object then null;
    end $$;
    revoke create on schema public from public;
  `.execute(db);
}
