import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { expect, test } from "vitest";
import { buildImage } from "../builder/index.ts";
import { buildFolder, configOf, isolateCache, tarOf } from "../builder/test/containers.ts";
import { compile, hello, openImage, scratch } from "../builder/test/fixtures.ts";
import { Inspection } from "../core/inspection.ts";
import { isInKernel } from "../core/sbom.ts";
import { runChecked, runChild } from "../host/child.ts";
import { cliPath, packageRoot } from "../host/paths.ts";

isolateCache();

const inspect = (...args) => runChecked([cliPath, "inspect", ...args]);
const build = (input, more = {}) => buildImage({ input, output: join(scratch(), "app.img"), ...more });

/** CycloneDX's own schema, as its Go library carries it. */
function cycloneDxValidator() {
  const command = ["list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go"];
  const folder = execFileSync("go", command, {
    cwd: join(packageRoot, "builder/sbom"),
    encoding: "utf8",
  }).trim();
  const schema = (name) => JSON.parse(readFileSync(join(folder, "schema", name), "utf8"));
  const ajv = addFormats(new Ajv({ strict: false, formats: { "iri-reference": true, "idn-email": true } }));
  ajv.addSchema([schema("spdx.schema.json"), schema("jsf-0.82.schemax.json")]);
  return ajv.compile(schema("bom-1.6.schema.json"));
}
const validate = cycloneDxValidator();

/** The package URLs of a valid SBOM, without their qualifiers. */
async function packagesOf(path) {
  const sbom = JSON.parse(await inspect(path, "--sbom"));
  expect([validate(sbom), validate.errors]).toEqual([true, null]);
  const urls = (components) =>
    components.flatMap(({ purl }) => purl?.replace(/\?.*/, "") ?? []).map(decodeURIComponent);
  const { components } = sbom;
  return {
    sbom,
    crates: urls(components.filter(isInKernel)),
    files: urls(components.filter((it) => !isInKernel(it))),
  };
}

test("inspect reads from the file what the build said of it", async () => {
  const many = Object.fromEntries(
    Array.from({ length: 400 }, (_, at) => [`many/file-${at}`, "x".repeat(10 * at)]),
  );
  const files = [{ host: scratch({ ...many, "big é": Buffer.alloc(300_000) }), guest: "/srv" }];
  const settings = { args: ["two words"], env: { NOTE: "a\nUser\x1b[2J" }, user: "7:8" };
  const built = await build({ path: hello }, { files, settings });
  expect(JSON.parse(await inspect(built.path, "--json"))).toEqual(Inspection.parse(built));

  const text = await inspect(built.path);
  expect(text).toContain(`Kernel          minimal, version ${built.kernelVersion}\n`);
  expect(text).toContain("Command         /app/hello 'two words'\n");
  expect(text).toMatch(/^User +7:8$/m);
  expect(text).toContain("NOTE=a\\nUser\\x1b[2J\n");
  expect(text).toMatch(/^ +293 KiB +\d+% {2}\/srv\/big é$/m);
});

test("an image of the first release has its settings, and its own kernel's crates", async () => {
  const packed = readFileSync(join(packageRoot, "runner/test/old-images/names.img.gz"));
  const path = join(scratch({ "names.img": gunzipSync(packed) }), "names.img");
  expect(JSON.parse(await inspect(path, "--json"))).toMatchObject({
    variant: "network",
    manifest: { args: ["/app/names", "redis"] },
    contents: expect.arrayContaining([expect.objectContaining({ path: "/app/names", files: 1 })]),
  });
  expect((await packagesOf(path)).crates).toContain("pkg:cargo/smoltcp@0.14.0");
});

test("a program's SBOM has the packages of this machine's libraries, and the kernel's locked crates", async () => {
  const program = compile("int main(void) { return 0; }", []);
  const built = await build({ path: program });
  const { sbom, files, crates } = await packagesOf(built.path);
  const version = execFileSync("dpkg-query", ["-W", "-f", "$" + "{Version}", "libc6:amd64"], {
    encoding: "utf8",
  });
  expect(files).toContainEqual(expect.stringMatching(/^pkg:deb\/\w+\/libc6@/));
  expect(sbom.components).toContainEqual(expect.objectContaining({ name: "libc6", version }));
  expect(files.join()).not.toMatch(/dpkg|coreutils/);
  expect(sbom.metadata.component.hashes[0].content).toBe(built.sha256);
  expect(sbom.components.find(({ type }) => type === "file").hashes[0].content).toBe(
    createHash("sha256").update(readFileSync(program)).digest("hex"),
  );

  const lock = readFileSync(join(packageRoot, "kernel/Cargo.lock"), "utf8");
  expect(crates).toContainEqual(expect.stringMatching(/^pkg:cargo\/zerocopy@/));
  for (const crate of crates)
    expect(lock).toContain(crate.replace(/.*\/(.*)@(.*)/, 'name = "$1"\nversion = "$2"'));
  expect(JSON.parse(await inspect(built.path, "--sbom"))).toEqual(sbom);
});

test("a Go program's SBOM has its modules", async () => {
  const { files } = await packagesOf((await build({ catalog: "go-grpc" })).path);
  expect(files).toContainEqual(expect.stringMatching(/^pkg:golang\/stdlib@v1/));
  expect(files).toContainEqual(expect.stringMatching(/^pkg:golang\/google.golang.org\/grpc@v1/));
});

test("a container's SBOM has its packages, and a slim one's has those that are left", async () => {
  const stanza = (name) =>
    `Package: ${name}\nStatus: install ok installed\nArchitecture: amd64\nVersion: 1.0\n\n`;
  const layer = await tarOf([
    { name: "usr/bin/app", mode: 0o755, body: readFileSync(hello) },
    { name: "usr/share/unused/data", body: "unused" },
    { name: "usr/lib/os-release", body: "ID=debian\nVERSION_ID=12\n" },
    { name: "etc/os-release", type: "symlink", linkname: "/usr/lib/os-release" },
    { name: "var/lib/dpkg/status", body: stanza("app") + stanza("unused") },
    { name: "var/lib/dpkg/info/app.md5sums", body: `${"0".repeat(32)}  usr/bin/app\n` },
    { name: "var/lib/dpkg/info/unused.md5sums", body: `${"0".repeat(32)}  usr/share/unused/data\n` },
    {
      name: "lib/apk/db/installed",
      body: "P:both\nV:2-r0\nF:usr/bin\nR:app\n\nP:gone\nV:3-r0\nF:usr/share/unused\nR:data\n",
    },
    { name: "srv/node_modules/left-pad/package.json", body: '{"name":"left-pad","version":"1.3.0"}' },
    { name: "srv/site-packages/six-1.16.0.dist-info/METADATA", body: "Name: six\nVersion: 1.16.0\n" },
  ]);
  const saved = await tarOf([
    { name: "layer.tar", body: layer },
    { name: "c.json", body: configOf([layer], { Cmd: ["/usr/bin/app"] }) },
    { name: "manifest.json", body: JSON.stringify([{ Config: "c.json", Layers: ["layer.tar"] }]) },
  ]);
  const archive = join(scratch({ saved }), "saved");
  const left = ["pkg:apk/debian/both@2-r0", "pkg:deb/debian/app@1.0"];
  const gone = [
    "pkg:apk/debian/gone@3-r0",
    "pkg:deb/debian/unused@1.0",
    "pkg:npm/left-pad@1.3.0",
    "pkg:pypi/six@1.16.0",
  ];
  expect((await packagesOf((await buildFolder(archive)).path)).files).toEqual([...left, ...gone].sort());
  expect((await packagesOf((await buildFolder(archive, { settings: { slim: true } })).path)).files).toEqual(
    left,
  );
});

test("what is no whole image is refused by name", async () => {
  const { path } = await build({ path: hello });
  const { root, erofs } = await openImage(path);
  // The root folder's last entry becomes the root folder itself.
  const rootNid = erofs.readUInt16LE(1024 + 14);
  const listing = rootNid * 32 + 64;
  const bytes = readFileSync(path);
  bytes.writeUInt32LE(rootNid, root.offset + listing + erofs.readUInt16LE(listing + 8) - 12);
  writeFileSync(path, bytes);
  for (const [file, words] of [
    [path, "files are damaged"],
    [hello, "not a Unikiln image"],
    ["absent.img", "does not exist"],
  ]) {
    const finished = await runChild([cliPath, "inspect", file]);
    expect(finished).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining(words) });
  }
});
