import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { digestOf, LOGIN, startRegistry, tarOf } from "../builder/test/containers.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { fullName, parseReference } from "../core/reference.ts";
import { runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { imageOf, subject } from "../runner/test/fixtures.ts";

const registry = await startRegistry({ isPrivate: true });
afterAll(() => registry.stop());
const { host } = registry;
const hello = await imageOf({ catalog: "hello" });
const loggedIn = { auths: { [host]: { auth: btoa(LOGIN) } } };

/** A user with this config.json, and a cache of their own. */
function userWith(config, files = {}) {
  const folder = scratch({
    "config.json": typeof config === "string" ? config : JSON.stringify(config),
    ...files,
  });
  for (const name of Object.keys(files)) chmodSync(join(folder, name), 0o755);
  const homes = {
    DOCKER_CONFIG: folder,
    XDG_CONFIG_HOME: folder,
    XDG_RUNTIME_DIR: folder,
    XDG_CACHE_HOME: folder,
  };
  const env = { ...process.env, ...homes, PATH: `${folder}:${process.env.PATH}` };
  return {
    folder,
    unikiln: (...args) => runChild([cliPath, ...args], { env, cwd: folder, timeoutMs: 100_000 }),
  };
}

test("an image comes back byte for byte, by its tag and by its digest", async () => {
  const { folder, unikiln } = userWith(loggedIn);
  const pushed = await unikiln("push", hello, `${host}/team/hello:1`);
  const response = await fetch(`http://${host}/v2/team/hello/manifests/1`, {
    headers: { authorization: `Basic ${btoa(LOGIN)}`, accept: "application/vnd.oci.image.manifest.v1+json" },
  });
  const manifest = await response.text();
  expect(pushed).toMatchObject({ exitCode: 0, stdout: `${host}/team/hello@${digestOf(manifest)}\n` });
  expect(JSON.parse(manifest).config.mediaType).toBe("application/vnd.unikiln.config.v1+json");

  expect(await unikiln("pull", `${host}/team/hello:1`, "-o", "a b.img")).toMatchObject({
    stdout: "a b.img\n",
  });
  const copy = (await unikiln("pull", pushed.stdout.trim())).stdout.trim();
  for (const path of [join(folder, "a b.img"), copy])
    expect(readFileSync(path).equals(readFileSync(hello))).toBe(true);
});

test("run pulls a reference once, with a credential helper's login, and a push replaces that copy", async () => {
  const [Username, Secret] = LOGIN.split(":");
  const helper = `#!/bin/sh\n[ "$1 $(cat)" = "get ${host}" ] && echo '${JSON.stringify({ Username, Secret })}'`;
  const { unikiln } = userWith({ credHelpers: { [host]: "test" } }, { "docker-credential-test": helper });
  await unikiln("push", await subject("exit", "7"), `${host}/app`);
  expect(await unikiln("run", `${host}/app`)).toMatchObject({
    exitCode: 7,
    stderr: expect.stringContaining("Pulling"),
  });
  await unikiln("push", await subject("exit", "8"), `${host}/app:latest`);
  expect(await unikiln("run", `${host}/app`)).toMatchObject({
    exitCode: 8,
    stderr: expect.not.stringContaining("Pulling"),
  });
});

test.each([
  ["no login", {}, `${host}/a:1`, /refused.*docker login 127/],
  ["a wrong password", { auths: { [host]: { auth: btoa("tester:no") } } }, `${host}/a:1`, /refused/],
  ["a helper that is not installed", { credsStore: "absent" }, `${host}/a:1`, /docker-credential-absent/],
  ["a byte-order mark", `\ufeff${JSON.stringify(loggedIn)}`, `${host}/a:1`, /config\.json.*byte-order mark/],
  ["an unknown tag", loggedIn, `${host}/a:1`, /has no such image/],
  ["a bad name", loggedIn, `${host}/a/../b:1`, /\[REGISTRY\/\]NAME\[:TAG\]/],
])("a pull with %s says so, and leaves the output as it was", async (_, config, reference, message) => {
  const { folder, unikiln } = userWith(config, { "old.img": "old" });
  const finished = await unikiln("pull", reference, "-o", "old.img");
  expect(finished).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringMatching(message) });
  expect([readdirSync(folder).sort(), readFileSync(join(folder, "old.img"), "utf8")]).toEqual([
    ["config.json", "old.img"],
    "old",
  ]);
});

test("a container image, a damaged layer and a file that is no image are refused", async () => {
  const { folder, unikiln } = userWith(loggedIn);
  const container = await registry.push("container", [await tarOf([{ name: "a" }])]);
  expect((await unikiln("pull", container)).stderr).toContain(`\`unikiln build ${container} -o IMAGE\``);
  expect((await unikiln("push", "config.json", `${host}/a:2`)).stderr).toContain("not a Unikiln image");

  const blobs = () =>
    readdirSync(registry.folder, { recursive: true }).filter((path) => /blobs.*data$/.test(path));
  const before = blobs();
  await unikiln("push", await subject("exit", "9"), `${host}/damaged:1`);
  const added = blobs()
    .filter((path) => !before.includes(path))
    .map((path) => join(registry.folder, path));
  const layer = added.find((path) => readFileSync(path)[0] === 0x1f);
  // The time in gzip's header is outside its checksum, so only the digest can show this.
  writeFileSync(layer, readFileSync(layer).with(4, 1));
  expect((await unikiln("pull", `${host}/damaged:1`, "-o", "new.img")).stderr).toContain(
    "damaged: mismatched digest",
  );
  expect(existsSync(join(folder, "new.img"))).toBe(false);
});

test.each([
  ["api", "docker.io/library/api:latest"],
  ["team/api:1", "docker.io/team/api:1"],
  ["localhost/api", "localhost/api:latest"],
  ["localhost:5000/a/b", "localhost:5000/a/b:latest"],
  [`example.com/api:1@sha256:${"0".repeat(64)}`, `example.com/api@sha256:${"0".repeat(64)}`],
])("%s is short for %s", (text, name) => {
  expect(fullName(parseReference(text))).toBe(name);
});
