// The tarball from `npm pack`, installed in a folder of its own as a user would.

import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startService } from "../cli/test/service.ts";
import { packageRoot } from "../host/paths.ts";

const folder = mkdtempSync(join(tmpdir(), "unikiln-package-"));
const cli = join(folder, "node_modules", ".bin", "unikiln");
const env = { XDG_CACHE_HOME: join(folder, "cache"), UNIKILN_ACCELERATOR: "tcg" };
let packed = [];

beforeAll(async () => {
  // Set-up has just built everything, which is all that the `prepack` script would do.
  const pack = ["pack", "--json", "--ignore-scripts", "--pack-destination", folder];
  const [{ filename, files }] = Object.values(
    JSON.parse((await execa("npm", pack, { cwd: packageRoot })).stdout),
  );
  packed = files.map(({ path }) => path);
  writeFileSync(join(folder, "package.json"), "{}");
  await execa("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", `./${filename}`], {
    cwd: folder,
  });
}, 600_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test("it holds what was built, and no sources, tests, caches or Linux", () => {
  expect(packed).toEqual(
    expect.arrayContaining(["dist/kernel/minimal.elf", "dist/kernel/network.elf", "dist/linux-init"]),
  );
  expect(
    packed.filter((path) => /\.(test\.\w+|rs|tsbuildinfo)$|^dist\/linux\/|\.next\/cache\//.test(path)),
  ).toEqual([]);
});

test("`up` serves the pages and builds from the catalog, for an ordinary user", async () => {
  chmodSync(folder, 0o755);
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
  const { url, client, fetch, stop } = await startService({ cli, cwd: folder, env, ...user });
  onTestFinished(() => stop());
  expect((await fetch(`${url}/healthz`)).status).toBe(200);

  const page = await fetch(url);
  const html = await page.text();
  expect([page.status, html]).toEqual([200, expect.stringContaining("Unikiln")]);
  const [script] = html.match(/\/_next\/static\/[^"]+\.js/);
  expect((await fetch(new URL(script, url))).status).toBe(200);

  expect((await client.listCatalog()).map(({ name }) => name)).toEqual(
    expect.arrayContaining(["go-http", "hello"]),
  );
  const { id } = await client.createBuild({ input: { catalog: "hello" } });
  for await (const _ of client.watchBuild(id));
  const build = await client.getBuild(id);
  expect(build.state).toBe("succeeded");
  expect((await (await fetch(client.imageUrl(id))).arrayBuffer()).byteLength).toBe(build.image.size);
});

test("`doctor --fix` fetches the baseline, and then a program runs on both targets", async () => {
  const unikiln = (...args) => execa(cli, args, { cwd: folder, env, reject: false });
  expect((await unikiln("doctor")).stdout).toMatch(/^missing +linux .*`unikiln doctor --fix`/m);
  expect(await unikiln("doctor", "--fix")).toMatchObject({ exitCode: 0 });
  await unikiln("build", "catalog:hello", "-o", "hello.img");
  for (const target of ["linux", "unikernel"]) {
    const outcome = await unikiln("run", "hello.img", "--target", target, "--timeout", "60");
    expect(outcome).toMatchObject({ stdout: "Hello, world!", exitCode: 0 });
  }
}, 300_000);
