// Image archives need no engine, so they test what an image's layers and settings mean.

import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { totalOf } from "../../core/build.ts";
import { buildFolder, configOf, digestOf, isolateCache, tarOf } from "../test/containers.ts";
import { compile, hello, scratch, unpack } from "../test/fixtures.ts";

isolateCache();

const BASE = [
  { name: "usr/bin/app", mode: 0o755, body: readFileSync(hello) },
  { name: "bin", type: "symlink", linkname: "usr/bin" },
  { name: "etc/passwd", body: "root:x:0:0::/root:/bin/sh\nweb:x:101:102::/srv:/bin/sh\n" },
  { name: "etc/group", body: "web:x:102:\nadm:x:4:other,web\n" },
];
const saveAs = (bytes) => join(scratch({ saved: bytes }), "saved");

async function dockerSave(config, entries = [BASE], architecture = "amd64") {
  const layers = await Promise.all(entries.map(tarOf));
  const manifest = [{ Config: "c.json", Layers: layers.map((_, index) => `${index}/layer.tar`) }];
  return tarOf([
    ...layers.map((body, index) => ({ name: `${index}/layer.tar`, body })),
    { name: "c.json", body: configOf(layers, config, architecture) },
    { name: "manifest.json", body: JSON.stringify(manifest) },
  ]);
}

async function ociArchive(config) {
  const blobs = [];
  const add = (body, more) =>
    blobs.push({ name: `blobs/${digestOf(body).replace(":", "/")}`, body }) && {
      digest: digestOf(body),
      ...more,
    };
  const layer = await tarOf(BASE);
  const image = JSON.stringify({ config: add(configOf([layer], config)), layers: [add(gzipSync(layer))] });
  const manifests = [
    add("{}", { platform: { os: "linux", architecture: "arm64" } }),
    add(image, { platform: { os: "linux", architecture: "amd64" } }),
  ];
  const index = JSON.stringify({ manifests: [add(JSON.stringify({ manifests }))] });
  return tarOf([...blobs, { name: "index.json", body: index }, { name: "oci-layout", body: "{}" }]);
}

const build = async (config, request, entries) =>
  buildFolder(saveAs(await dockerSave(config, entries)), request);

test("the same image gives the same bytes, however it was saved", async () => {
  const config = { Cmd: ["app"] };
  const saved = await dockerSave(config);
  const forms = [
    saved,
    gzipSync(saved),
    execFileSync("xz", ["-0"], { input: saved }),
    await ociArchive(config),
  ];
  const images = await Promise.all(forms.map((bytes) => buildFolder(saveAs(bytes))));
  expect(new Set(images.map(({ sha256 }) => sha256)).size).toBe(1);
  expect(images.map(({ cached }) => cached)).not.toContain(true);
});

test.each([
  [{ Entrypoint: ["app", "a"], Cmd: ["b"] }, {}, ["app", "a", "b"]],
  [{ Entrypoint: ["app", "a"], Cmd: ["b"] }, { args: ["c"] }, ["app", "a", "c"]],
  [{ Cmd: ["absent"] }, { args: ["/bin/app"] }, ["/bin/app"]],
  [{ Entrypoint: ["absent"], Cmd: ["b"] }, { entrypoint: ["app"] }, ["app"]],
  [{ Entrypoint: [""], Cmd: ["./app"], WorkingDir: "/bin" }, {}, ["./app"]],
])("%j with %j runs %j", async (config, settings, args) => {
  expect((await build(config, { settings })).manifest).toMatchObject({
    args,
    program: expect.stringMatching(/^(\/usr)?\/bin\/app$/),
  });
});

test.each([
  ["", { uid: 0, gid: 0, env: { HOME: "/root" } }],
  ["web", { uid: 101, gid: 102, groups: [4], env: { HOME: "/srv" } }],
  ["101:adm", { uid: 101, gid: 4 }],
  ["5000", { uid: 5000, gid: 0, env: { HOME: "/" } }],
])("USER %j", async (User, manifest) => {
  expect((await build({ Cmd: ["app"], User })).manifest).toMatchObject(manifest);
});

test("ENV, WORKDIR and EXPOSE apply, under the user's own settings", async () => {
  const config = {
    Cmd: ["app"],
    Env: ["A=1=2", "B=1"],
    WorkingDir: "/w/x",
    ExposedPorts: { "81/tcp": {}, "53/udp": {} },
  };
  const { manifest, run, path } = await build(config, { settings: { env: { B: "2" } } });
  expect([manifest.env, manifest.workdir, run]).toMatchObject([{ A: "1=2", B: "2" }, "/w/x", { port: 81 }]);
  expect(existsSync(join(await unpack(path), "w/x"))).toBe(true);
});

test("owners, modes, times and links survive, and whiteouts remove", async () => {
  const lower = ["gone", "old/a", "old/deep/b", "kept/c"].map((name) => ({ name, body: name }));
  const upper = [
    { name: ".wh.gone" },
    { name: "old/deep/new", body: "1" },
    { name: "old/.wh..wh..opq" },
    { name: "kept", type: "directory", mode: 0o2750, uid: 7, gid: 8 },
    { name: `bin/é${"n".repeat(200)}`, body: "22", mode: 0o640, uid: 1000, gid: 70000 },
    { name: "hard", type: "link", linkname: "kept/c" },
    { name: "out", type: "symlink", linkname: "../../.." },
    { name: "out/inside", body: "333" },
  ];
  const image = await build({ Cmd: ["app"] }, {}, [BASE, lower, upper]);
  const root = await unpack(image.path, ["--preserve-owner"]);
  const facts = (path) =>
    (({ mode, uid, gid, mtimeMs }) => [mode & 0o7777, uid, gid, mtimeMs])(lstatSync(join(root, path)));
  expect(existsSync(join(root, "gone"))).toBe(false);
  expect(readdirSync(join(root, "old"), { recursive: true })).toEqual(["deep", "deep/new"]);
  expect(facts("kept")).toEqual([0o2750, 7, 8, 1e12]);
  expect(facts(`usr/bin/é${"n".repeat(200)}`)).toEqual([0o640, 1000, 70000, 1e12]);
  expect([readFileSync(join(root, "hard"), "utf8"), readlinkSync(join(root, "bin"))]).toEqual([
    "kept/c",
    "usr/bin",
  ]);
  expect(readFileSync(join(root, "inside"), "utf8")).toBe("333");
  // The hard link is one file, beside four of the base, three more of the layers and three for looking up names.
  expect(totalOf(image.contents, "files")).toBe(10);
  expect(image.contents[0]).toEqual({ path: "/usr/bin/app", bytes: readFileSync(hello).length, files: 1 });
});

test("an entrypoint saved on Windows, with no execute bit, is mended", async () => {
  const entries = [[...BASE, { name: "go.sh", mode: 0o644, body: "#!/bin/app\r\nx\r\n" }]];
  const root = await unpack((await build({ Cmd: ["/go.sh"] }, {}, entries)).path);
  expect([readFileSync(join(root, "go.sh"), "utf8"), lstatSync(join(root, "go.sh")).mode & 0o777]).toEqual([
    "#!/bin/app\nx\n",
    0o755,
  ]);
});

test.each([
  [{}, /no ENTRYPOINT or CMD/],
  [{ Cmd: ["nope"] }, /"nope" is not on the image's PATH/],
  [{ Cmd: ["/bin/sh", "-c", "app"] }, /With no shell, write the command as a list/],
  [{ Cmd: ["app"], User: "ghost" }, /"ghost" is not in the image's \/etc\/passwd/],
  [{ Cmd: ["/etc/passwd"] }, /is a text file/],
])("refuses %j", async (config, message) => {
  await expect(build(config)).rejects.toThrow(message);
});

test("refuses a foreign image, and a program whose loader is not in the image", async () => {
  await expect(buildFolder(saveAs(await dockerSave({}, [BASE], "arm64")))).rejects.toThrow(
    /linux\/arm64.*--platform/,
  );
  const entries = [[{ name: "a", mode: 0o755, body: readFileSync(compile("int main(void) {}", [])) }]];
  await expect(build({ Cmd: ["/a"] }, {}, entries)).rejects.toThrow(
    /\/a needs \/lib64\/ld-linux.*CGO_ENABLED=0/,
  );
});

test("only an unchanged rebuild by the same owner comes from the cache", async () => {
  const bytes = await dockerSave({ Cmd: ["app", "cache"] });
  const path = saveAs(bytes);
  const first = await buildFolder(path);
  const again = await buildFolder(path);
  expect([first.cached, again.cached]).toEqual([false, true]);
  expect(digestOf(readFileSync(again.path))).toBe(`sha256:${first.sha256}`);
  for (const request of [
    { settings: { env: { A: "1" } } },
    { owner: "other" },
    { settings: { cache: false } },
  ]) {
    expect((await buildFolder(path, request)).cached).toBe(false);
  }
  const upload = (content) => buildFolder(saveAs(content), { untrusted: true });
  const changed = await dockerSave({ Cmd: ["app", "CACHE"] });
  expect(
    [await upload(bytes), await upload(bytes), await upload(changed)].map(({ cached }) => cached),
  ).toEqual([false, true, false]);
});
