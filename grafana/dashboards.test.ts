/** Grafana itself is not here. Its macros are expanded as its manual gives them, and the SQL is run as its role. */
import { readFileSync } from "node:fs";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { finishedRun, HELLO, httpResult, take } from "../api/test/jobs.ts";
import { shareServers, startStack } from "../api/test/stack.ts";
import { DASHBOARDS } from "./dashboards.ts";

shareServers();

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

function expand(sql: string, variables: Record<string, string>) {
  return sql
    .replace(/\$__timeFilter\((\w+)\)/g, "$1 between now() - interval '1 day' and now()")
    .replace(/\$__timeGroupAlias\((\w+), \$__interval\)/g, 'floor(extract(epoch from $1)/60)*60 as "time"')
    .replace(/\$\{(\w+):sqlstring\}/g, (_, name) => pg.escapeLiteral(variables[name] ?? expect.fail(name)));
}

test.each(Object.entries(DASHBOARDS))(
  "dashboards/%s.json is what its source gives",
  async (name, dashboard) => {
    await expect(`${JSON.stringify(dashboard, null, 2)}\n`).toMatchFileSnapshot(`dashboards/${name}.json`);
  },
);

test("every panel's query finds rows as Grafana's role, which can reach nothing else", async () => {
  const stack = await startStack();
  const build = { ...HELLO, name: "it's a name" };
  const first = await finishedRun(stack, { build }, httpResult({ unikernel: 200, linux: 100 }));
  await finishedRun(stack, { build, base: first.build.id }, httpResult({ unikernel: 100, base: 200 }));
  const failed = await take((await stack.enrol("build")).api, (await stack.client.createBuild(HELLO)).id);
  await failed.report({ outcome: "failed", error: { code: "unsupported_input", message: "No." } });
  await stack.client.createBuild(HELLO);

  const [source] = parse(read("provisioning/datasources/unikiln.yaml")).datasources;
  const db = new pg.Client({ ...stack.options.postgres, user: source.user });
  await db.connect();
  onTestFinished(() => db.end());

  for (const name of Object.keys(DASHBOARDS)) {
    const { templating, panels } = JSON.parse(JSON.stringify(DASHBOARDS[name]));
    const variables: Record<string, string> = {};
    for (const { name, query } of templating.list ?? []) {
      variables[name] = (await db.query(`${expand(query, variables)} order by 1 desc`)).rows[0][name];
    }
    for (const { title, datasource, targets } of panels) {
      expect(datasource).toEqual({ type: source.type, uid: source.uid });
      const { rows, fields } = await db.query(expand(targets[0].rawSql, variables));
      expect(rows.length, title).toBeGreaterThan(0);
      if (targets[0].format === "time_series") expect(fields[0]?.name, title).toBe("time");
    }
  }

  const tables = await stack.sql("select tablename from pg_tables where schemaname = 'public'");
  const denied = [
    ...tables.map(({ tablename }) => `select from public.${tablename}`),
    "create table public.t ()",
    "select pg_read_file('PG_VERSION')",
  ];
  for (const sql of denied) await expect(db.query(sql), sql).rejects.toMatchObject({ code: "42501" });
});
