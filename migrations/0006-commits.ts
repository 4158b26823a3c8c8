import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await addColumns(db);
  await placeBuilds(db);
  await regroupPoints(db);
  await sql`
    -- Grafana's users see every project, so they get the numeric conditions and only a hash of the rest.
    create or replace view grafana.measurements as
      select build_order.ordered_at as time, projects.name as project, program, suite, suite_version, target, metric,
        unit, position = 0 as headline, hardware, accelerator, builds.commit, builds.branch, points.run_id as run,
        value, low, high, baseline,
        case when bound is null then speedup end as speedup,
        case when bound is distinct from 'upper' then speedup_low end as speedup_low,
        case when bound is distinct from 'lower' then speedup_high end as speedup_high,
        verdict, regression, jobs.finished_at as measured_at, sort_key,
        case when conditions = '{}' then 'standard' else concat_ws(', ',
          (conditions ->> 'connections') || ' connections', (conditions ->> 'rate') || ' requests/s',
          (conditions ->> 'durationSeconds') || ' s', (conditions ->> 'memoryMib') || ' MiB',
          '#' || left(conditions_key, 6)) end as conditions
      from points
      join series on series.id = points.series_id
      join projects on projects.id = series.project_id
      join jobs on jobs.id = points.run_id
      join runs on runs.id = points.run_id
      join builds on builds.id = runs.build_id
      join build_order on build_order.id = builds.id;
  `.execute(db);
}

async function addColumns(db: Kysely<unknown>): Promise<void> {
  await sql`
    create table commits (
      project_id uuid not null references projects on delete cascade,
      hash text not null,
      -- What git said of it, if the submitter asked git.
      committed_at timestamptz,
      ancestors text[] not null default '{}',
      -- Its time, moved where need be to fall after its ancestors and before its descendants.
      ordered_at timestamptz not null,
      primary key (project_id, hash)
    );
    create index commits_by_ancestor on commits using gin (ancestors);

    alter table builds
      -- When its input was first submitted. A build that repeats another has that one's time.
      add submitted_at timestamptz not null default clock_timestamp(),
      add sealed_env bytea,
      add secret_fingerprints json;

    -- Builds sort by commit, and then by first submission. One with no commit counts as a commit made then.
    create view build_order as
      select builds.id, placed.ordered_at,
        to_char(placed.ordered_at at time zone 'UTC', 'YYYYMMDDHH24MISSUS')
          || to_char(submitted_at at time zone 'UTC', 'YYYYMMDDHH24MISSUS') as sort_key
      from builds
      join jobs on jobs.id = builds.id
      left join commits on commits.project_id = jobs.project_id and commits.hash = builds.commit,
      lateral (select coalesce(commits.ordered_at, submitted_at) as ordered_at) placed;

    -- Cuts each long value, such as a request's body, and ends it with its hash.
    create function shortened(conditions jsonb) returns jsonb language sql immutable as $$
      select coalesce(jsonb_object_agg(key, case when length(value::text) <= 200 then value
        else to_jsonb(left(value #>> '{}', 200) || '… #' || left(md5(value::text), 12)) end), '{}')
      from jsonb_each(conditions)
    $$;

    alter table series
      add conditions jsonb not null default '{}',
      add conditions_key text generated always as (md5(conditions::text)) stored,
      drop constraint series_key,
      add constraint series_key
        unique (project_id, program, suite, suite_version, target, metric, hardware, accelerator, conditions_key);

    alter table points add bound text, add regression boolean not null default false;
  `.execute(db);
}

/** Git's times were not kept, so a commit counts as made when it was first submitted. */
async function placeBuilds(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- A copy that was made as a base takes the time of the first build of its input.
    update builds set submitted_at = times.submitted_at
    from (
      select id, case when is_base then min(created_at) over same_input else created_at end as submitted_at
      from builds join jobs using (id)
      window same_input as (partition by project_id, name, upload_id, catalog, reference, commit)
    ) times
    where times.id = builds.id;

    insert into commits (project_id, hash, ordered_at)
      select project_id, commit, min(submitted_at) from builds join jobs using (id)
      where commit is not null group by 1, 2;
  `.execute(db);
}

/**
 * Each series keeps the points that have the conditions of its latest run, and the rest move to new series.
 * The rules are those of api/store/conditions.ts, for the settings that could be stored until now.
 */
async function regroupPoints(db: Kysely<unknown>): Promise<void> {
  await sql`
    create function pg_temp.stated(settings jsonb, names text[]) returns jsonb language sql as $$
      select coalesce(jsonb_object_agg(replace(key, 'target', 'stage'), value), '{}') from jsonb_each(settings)
      where key = any(names) and value not in ('[]', '{}')
        and (key, value) not in (('path', '"/"'), ('dockerfile', '"Dockerfile"'), ('memoryMib', '512'))
        and (key, value #>> '{}') is distinct from ('method', case when settings ? 'body' then 'POST' else 'GET' end)
    $$;

    create temporary view described as
      select id, name, commit, branch, pull_request, sort_key, coalesce(run_defaults::jsonb, '{}') as run_defaults,
        pg_temp.stated(settings::jsonb, '{args, env, entrypoint, dockerfile, target}') as conditions
      from builds join build_order using (id);

    create temporary table measured as
      select run_id,
        shortened(own.conditions || pg_temp.stated(
          own.run_defaults || settings::jsonb || jsonb_strip_nulls(jsonb_build_object(
            'nested', nullif((summary -> 'environment' ->> 'nested')::boolean, false))),
          '{path, method, headers, body, connections, durationSeconds, warmUpSeconds, rate, levels, keepAlive,
            ruleCounts, forms, companions, memoryMib, nested}'
        )) as conditions,
        own.name = base.name and own.conditions = base.conditions and case
          when own.commit = base.commit
            or (own.branch, own.pull_request) is not distinct from (base.branch, base.pull_request)
          then base.sort_key < own.sort_key else made_build end as real_base
      from runs join results on run_id = runs.id
      join described own on own.id = build_id
      left join described base on base.id = base_id;
    analyze measured;

    update series set conditions = latest.conditions
    from (
      select distinct on (series_id) series_id, conditions from points join measured using (run_id)
      order by series_id, number desc
    ) latest
    where latest.series_id = series.id;

    create temporary table splits as
      select gen_random_uuid() as new_id, * from (
        select distinct series_id, measured.conditions
        from points join measured using (run_id) join series on series.id = series_id
        where measured.conditions <> series.conditions
      ) others;
    insert into series (id, conditions, project_id, program, suite, suite_version, target, metric, label, unit, better,
        position, hardware, accelerator)
      select new_id, splits.conditions, project_id, program, suite, suite_version, target, metric, label, unit, better,
        position, hardware, accelerator
      from splits join series on series.id = series_id;
    update points set series_id = new_id from measured join splits using (conditions)
      where measured.run_id = points.run_id and splits.series_id = points.series_id;

    update points set regression = true from measured
      where measured.run_id = points.run_id and real_base and baseline = 'base' and verdict = 'worse';
    drop table measured, splits;
    drop view described;
    drop function pg_temp.stated;
  `.execute(db);
}
