import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    -- What a worker last said of itself, and when.
    alter table workers
      add hypervisors text[] not null default '{}',
      add accelerator text,
      add hardware text,
      add seen_at timestamptz;

    alter table jobs
      -- The hypervisor that a run's worker must offer. Empty for a build.
      add needs text not null default '',
      -- Its log has said that no worker is there to take it.
      add unserved boolean not null default false;
    update jobs set needs = 'qemu-microvm' where kind = 'run';

    drop index jobs_queued;
    create index jobs_queued on jobs (kind, needs, project_id, number) where state = 'queued';
    create index jobs_unremarked on jobs (needs, queued_at) where state = 'queued' and not unserved;
  `.execute(db);
}
