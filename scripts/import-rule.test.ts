import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { packageRoot } from "../host/paths.ts";

const MAY_IMPORT = {
  core: [],
  formats: ["core"],
  client: ["core", "formats"],
  host: ["core"],
  migrations: [],
  api: ["core", "formats", "migrations"],
  builder: ["core", "formats", "client", "host"],
  runner: ["core", "formats", "client", "host"],
  web: ["core", "formats", "client"],
  deploy: ["core", "formats", "client", "host", "migrations", "api", "builder", "runner"],
  cli: ["core", "formats", "client", "host", "migrations", "api", "builder", "runner", "deploy"],
};

/** Lints `files` under the project's own configuration, and returns the paths that break a rule on imports or on the environment. */
async function offenders(files) {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-lint-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join(packageRoot, "biome.json"), join(folder, "biome.json"));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const biome = join(packageRoot, "node_modules/.bin/biome");
  const flags = ["--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = await execa(biome, ["lint", ...flags, "."], { cwd: folder, reject: false });
  const errors = stdout.matchAll(
    /^::error title=lint\/\w+\/(?:noRestrictedImports|noNodejsModules|noProcessEnv),file=([^,]+)/gm,
  );
  return [...errors].map(([, path]) => path.replace(`${folder}/`, "")).sort();
}

test("each folder can import what the rule allows, and nothing else", async () => {
  const files = {};
  const expected = [];
  for (const [from, allowed] of Object.entries(MAY_IMPORT)) {
    for (const to of Object.keys(MAY_IMPORT).filter((name) => name !== from)) {
      const forms = {
        [`${from}/${to}.ts`]: `export { x } from "../${to}/x.ts";`,
        [`${from}/a/b/${to}.ts`]: `import type { X } from "../../../${to}/y/x.ts"; export type Y = X;`,
        [`${from}/lazy-${to}.ts`]: `await import("../${to}/x.ts");`,
      };
      Object.assign(files, forms);
      if (!allowed.includes(to)) expected.push(...Object.keys(forms));
    }
  }
  expect(await offenders(files)).toEqual(expected.sort());
});

test("core cannot import Node's modules, though its tests can", async () => {
  const text = 'import { readFile } from "node:fs"; readFile();';
  expect(await offenders({ "core/a.ts": text, "core/a.test.ts": text, "host/a.ts": text })).toEqual([
    "core/a.ts",
  ]);
});

test("source reads the environment only through its two readers", async () => {
  const refused = ["api/a.ts", "builder/a/environment.ts", "cli/a.ts", "host/a.ts", "web/a.tsx"];
  const allowed = [
    "host/environment.ts",
    "client/environment.ts",
    "api/a.test.ts",
    "api/test/a.ts",
    "scripts/a.mjs",
  ];
  const files = [...refused, ...allowed].map((path) => [path, "export const home = process.env.HOME;"]);
  expect(await offenders(Object.fromEntries(files))).toEqual(refused);
});
