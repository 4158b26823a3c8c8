import { type Kysely, sql } from "kysely";

export async function up(db: Kysely<unknown>): Promise<void> {
  await sql`
    alter table users add disabled_at timestamptz;

    -- The token that made this one, if a token did. Revoking that revokes this.
    alter table tokens add parent_id uuid references tokens on delete cascade;
    create index tokens_by_parent on tokens (parent_id);

    -- A link that a token made ends with that token, too.
    alter table invitations add token_id uuid references tokens on delete cascade;

    -- Until now a link outlasted a change of password.
    delete from invitations using users, logins
    where invitations.email = users.email and logins."userId" = users.id and logins."providerId" = 'credential'
      and logins."updatedAt" > invitations.expires_at - interval '168 hours';

    alter table projects
      -- Whose limit on projects this one counts against.
      add created_by uuid references users on delete set null,
      -- Builders keep one cache for each generation. Deleting a build that may be in it starts the next.
      add cache_generation integer not null default 0,
      add cache_started_at timestamptz not null default now();
    update projects set
      -- The caches so far may hold builds that have been deleted.
      cache_generation = 1,
      created_by = (
        select user_id from members where project_id = projects.id and role = 'owner' order by number limit 1
      );
    create index projects_by_creator on projects (created_by);
  `.execute(db);
}
