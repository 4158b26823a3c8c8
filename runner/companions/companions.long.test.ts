import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { packageRoot } from "../../host/paths.ts";
import { TARGETS, withDependencies } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 900_000 });

test("a Node API takes authenticated POSTs into a PostgreSQL that is reset for each sample", async () => {
  const build = {
    input: { path: process.execPath },
    configPath: join(packageRoot, "runner/test/node-api/unikiln.yaml"),
    files: [...new Set(withDependencies("pg"))].map((name) => ({
      host: join(packageRoot, "node_modules", name),
      guest: `/srv/node_modules/${name}`,
    })),
  };
  const secrets = { env: { TOKEN: "hunter2" }, headers: { Authorization: "Bearer hunter2" } };
  const result = await sampleOf(build, { targets: TARGETS, connections: 2, durationSeconds: 5 }, secrets);
  expect(result).toMatchObject({ request: "POST /notes", standard: false });
  for (const target of TARGETS) expect(figure(result, "requests_per_second", target)).toBeGreaterThan(0);
  expect(JSON.stringify(result)).not.toContain("hunter2");
});

test.each([
  ["postgres", "select 1;\nselect nonsense;", /PostgreSQL could not be seeded: line 2.*nonsense/],
  ["redis", "SET a 1\nNONSENSE", /Redis could not be seeded.*NONSENSE/],
])("a bad seed for %s is refused with its error", (host, seed, words) =>
  expect(sampleOf("rust-http", { companions: { [host]: { seed } } })).rejects.toThrow(words),
);
