/** The suites of pgbench, memcaslap and h2load on real guests, with short loads. No figure is held to a goal. */
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { COUNT_METRIC } from "../../core/result.ts";
import { postgresqlDirs } from "../../host/tools.ts";
import { folder, TARGETS } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 900_000 });

const load = { warmUpSeconds: 1, measureSeconds: 1 };

describe.each([
  ["nginx-h2", "http2", "requests_per_second"],
  ["go-grpc", "grpc", "calls_per_second"],
  ["memcached", "memcached", "commands_per_second"],
  ["postgres", "postgres", "transactions_per_second"],
])("catalog:%s", (entry, suite, metric) => {
  test(`is recognised, and measured by the ${suite} suite on both targets`, async () => {
    const result = await sampleOf(
      entry,
      { targets: TARGETS, protocol: undefined, port: undefined },
      { load },
    );
    expect([result.suite, result.metrics[0].name]).toEqual([suite, metric]);
    for (const target of TARGETS) expect(figure(result, metric, target)).toBeGreaterThan(0);
  });

  test("is counted", async () => {
    expect(figure(await sampleOf(entry, { measure: "instructions" }), COUNT_METRIC)).toBeGreaterThan(1000);
  });
});

/** As the official image does, it makes its cluster, user and database at each start. */
const ENTRYPOINT = `#!/bin/sh -e
echo "$POSTGRES_PASSWORD" >/tmp/password
initdb /tmp/data -U "$POSTGRES_USER" --pwfile=/tmp/password --auth=scram-sha-256 --locale=C --no-sync
echo 'host all all all scram-sha-256' >>/tmp/data/pg_hba.conf
echo "create database $POSTGRES_DB" | postgres --single -D /tmp/data postgres
exec postgres -D /tmp/data -h '*' -k /tmp
`;

test("a PostgreSQL with a password and no tables is measured, given only its port", async () => {
  const installed = dirname(postgresqlDirs()[0]);
  const input = join(folder, "own-postgres");
  mkdirSync(input);
  writeFileSync(join(input, "entrypoint"), ENTRYPOINT);
  const paths = ["bin/postgres", "bin/initdb", "lib/plpgsql.so", "lib/dict_snowball.so"].map((it) =>
    join(installed, it),
  );
  for (const path of [...paths, `/usr/share/postgresql/${basename(installed)}`])
    cpSync(path, join(input, path), { recursive: true, dereference: true });
  const env = { PATH: join(installed, "bin"), POSTGRES_USER: "keeper", POSTGRES_DB: "shop" };
  const build = {
    input: { path: join(input, "entrypoint") },
    files: [{ host: join(input, "usr"), guest: "/usr" }],
    settings: { user: "postgres", env },
  };
  const result = await sampleOf(build, { port: 5432 }, { load, env: { POSTGRES_PASSWORD: "open-sesame" } });
  expect(figure(result, "selects_per_second")).toBeGreaterThan(0);
  expect(JSON.stringify(result)).not.toContain("open-sesame");
});
