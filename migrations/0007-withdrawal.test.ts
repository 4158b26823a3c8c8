import { Migrator, sql } from "kysely";
import { expect, test } from "vitest";
import { withDatabase } from "../api/admin.ts";
import { migrate } from "../api/database/connect.ts";
import { obsoleteCaches } from "../api/store/caches.ts";
import { emptyServers, shareServers } from "../api/test/stack.ts";
import { MIGRATIONS } from "./index.ts";

shareServers();

test("earlier projects get a creator and a new cache, and a link from before a change of password ends", async () => {
  await withDatabase({ connectionString: (await emptyServers()).databaseUrl }, async (db) => {
    await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateTo("0005-runners");
    await sql`
      insert into users (name, email) values ('', 'changed'), ('', 'forgot'), ('', 'viewer');
      insert into members (project_id, user_id, role)
        select projects.id, users.id, case email when 'viewer' then 'viewer' else 'owner' end
        from projects, users order by email desc;
      insert into logins ("userId", "accountId", "providerId", "updatedAt")
        select id, id, 'credential', now() - case email when 'changed' then interval '1 day' else '3 days' end from users;
      insert into invitations
        select email, email, now() + interval '5 days' from unnest(array['changed', 'forgot', 'new']) email;
    `.execute(db);
    await migrate(db);

    const project = await db
      .selectFrom("projects")
      .innerJoin("users", "users.id", "created_by")
      .select(["projects.id", "email", "disabled_at"])
      .executeTakeFirstOrThrow();
    expect(project).toMatchObject({ email: "forgot", disabled_at: null });
    expect(await obsoleteCaches(db, [project.id])).toEqual([project.id]);
    expect(await db.selectFrom("invitations").select("email").orderBy("email").execute()).toEqual([
      { email: "forgot" },
      { email: "new" },
    ]);
  });
});
