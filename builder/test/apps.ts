// Three small apps with Dockerfiles in the style of `docker init`, and base images for them. The bases are Debian's
// packages with this machine's Node and Go. Each holds its app's dependencies, and tells root's package manager
// to take them from there, so that a build needs no network.

import { cpSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { scan } from "../../client/files/scan.ts";
import { type Folder, type Node, newFile, newFolder, newLink, place } from "../../client/files/tree.ts";
import { writeTar } from "../../client/files/write-tar.ts";
import { runChecked } from "../../host/child.ts";
import { packageRoot } from "../../host/paths.ts";
import { whenStale } from "../../scripts/lib/stamp.mjs";
import { extractPackages } from "../../scripts/setup/linux.mjs";
import { scratch } from "./fixtures.ts";

const PACKAGES = [
  ...[
    "base-files",
    "base-passwd",
    "netbase",
    "libc-bin",
    "bash",
    "dash",
    "coreutils",
    "grep",
    "sed",
    "tzdata",
  ],
  ...["adduser", "perl-base", "libstdc++6", "python3", "python3-venv"],
];
const DEBIAN = join(packageRoot, "dist/debian/apps");
const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export interface Registry {
  host: string;
  push(name: string, layers: Buffer[], config: object): Promise<string>;
}

/** Unpacks the packages once, and does what the apps need of the packages' own scripts. */
function unpackDebian(): void {
  const recipe = { stamp: "dist/stamps/debian-apps", inputs: ["builder/test/apps.ts"], outputs: [DEBIAN] };
  whenStale(recipe, () => {
    rmSync(DEBIAN, { recursive: true, force: true });
    mkdirSync(dirname(DEBIAN), { recursive: true });
    extractPackages(PACKAGES, DEBIAN);
    for (const path of ["dev", "etc/apt", "etc/hostname", "etc/resolv.conf", "usr/share/locale", "var/cache"])
      rmSync(join(DEBIAN, path), { recursive: true, force: true });
    for (const name of ["passwd", "group"])
      cpSync(join(DEBIAN, `usr/share/base-passwd/${name}.master`), join(DEBIAN, "etc", name));
    for (const name of ["auth", "account", "session"])
      writeFileSync(join(DEBIAN, `etc/pam.d/common-${name}`), `${name} required pam_permit.so\n`);
    mkdirSync(join(DEBIAN, "usr/local/bin"), { recursive: true });
    symlinkSync("/usr/bin/python3", join(DEBIAN, "usr/local/bin/python"));
  });
}

async function layerOf(root: Folder): Promise<Buffer> {
  const stream = new PassThrough();
  return (await Promise.all([buffer(stream), writeTar(root, stream)]))[0];
}

/** `parts` are by their paths in the image. A text stands for a file that holds it. */
function layerWith(parts: Record<string, Node | string>): Promise<Buffer> {
  const root = newFolder();
  for (const [path, part] of Object.entries(parts))
    place(root, path, typeof part === "string" ? newFile(Buffer.from(part)) : part);
  return layerOf(root);
}

function debianLayer(unwanted?: RegExp): Promise<Buffer> {
  unpackDebian();
  return layerOf(scan(DEBIAN, undefined, (path) => unwanted?.test(path) ?? false) as Folder);
}

function copyOf(app: string): string {
  const folder = join(scratch(), app);
  cpSync(join(import.meta.dirname, "apps", app), folder, { recursive: true });
  return folder;
}

/** Each of these pushes an app's base images, and returns a copy of its folder that lasts as long as the test. */
export async function prepareFastApi(
  hub: Registry,
  moreInBase: Record<string, string> = {},
): Promise<string> {
  const [folder, wheels] = [copyOf("fastapi"), scratch()];
  const download = ["download", "--only-binary=:all:", "--python-version=3.11", `--dest=${wheels}`];
  await runChecked(["python3", "-m", "pip", ...download, "-r", join(folder, "requirements.txt")]);
  unpackDebian();
  // Python is several times slower to start without its bytecode.
  const compile = ["/usr/bin/python3", "-m", "compileall", "-q", "/usr/lib/python3.11"];
  await runChecked(["unshare", "--map-root-user", `--root=${DEBIAN}`, ...compile]);
  const dependencies = await layerWith({
    ...moreInBase,
    "/usr/share/wheels": scan(wheels, undefined),
    "/root/.config/pip/pip.conf": "[global]\nno-index = true\nfind-links = /usr/share/wheels\n",
  });
  await hub.push("library/python:3.11-slim", [await debianLayer(), dependencies], { Env: [`PATH=${PATH}`] });
  return folder;
}

/** Its Dockerfile names a team's own registry, which `registry` stands for. */
export async function prepareExpress(registry: Registry): Promise<string> {
  const [folder, cache] = [copyOf("express"), scratch()];
  // With each package's address in the lock file, `npm ci` needs nothing but the cached archives.
  const flags = [`--cache=${cache}`, "--omit-lockfile-registry-resolved=false", "--no-audit"];
  await runChecked(["npm", "install", ...flags], { cwd: folder });
  const dockerfile = join(folder, "Dockerfile");
  writeFileSync(dockerfile, readFileSync(dockerfile, "utf8").replace("registry.example.com", registry.host));

  const npm = join(realpathSync((await runChecked(["sh", "-c", "command -v npm"])).trim()), "../..");
  const debian = await debianLayer(/python/);
  const table = (name: string): string => readFileSync(join(DEBIAN, "etc", name), "utf8");
  const node = await layerWith({
    "/usr/local/bin/node": scan(process.execPath, undefined),
    "/usr/local/bin/npm": newLink("../lib/node_modules/npm/bin/npm-cli.js"),
    "/usr/local/lib/node_modules/npm": scan(npm, undefined),
    "/usr/share/npm-cache/_cacache": scan(join(cache, "_cacache"), undefined),
    "/root/.npmrc": "cache=/usr/share/npm-cache\noffline=true\naudit=false\n",
    "/etc/passwd": `${table("passwd")}node:x:1000:1000::/home/node:/bin/bash\n`,
    "/etc/group": `${table("group")}node:x:1000:\n`,
    "/home/node": newFolder(0o777),
  });
  await registry.push("team/node:20-slim", [debian, node], { Env: [`PATH=${PATH}`] });
  return folder;
}

export async function prepareGo(hub: Registry): Promise<string> {
  const [folder, modules] = [copyOf("go"), scratch()];
  await runChecked(["go", "mod", "download", "-modcacherw"], {
    cwd: folder,
    env: { ...process.env, GOMODCACHE: modules },
  });
  const goRoot = (await runChecked(["go", "env", "GOROOT"])).trim();
  const go = await layerWith({
    "/usr/local/go": scan(goRoot, undefined, (path) =>
      /^(api|test|src\/cmd)$|testdata$|_test\.go$/.test(path),
    ),
    "/usr/share/go-modules": scan(join(modules, "cache/download"), undefined),
    "/root/.config/go/env": "GOPROXY=file:///usr/share/go-modules\n",
  });
  const debian = await debianLayer(/python/);
  await hub.push("library/debian:bookworm-slim", [debian], { Env: [`PATH=${PATH}`] });
  await hub.push("library/golang:1", [debian, go], { Env: [`PATH=/usr/local/go/bin:${PATH}`, "GOPATH=/go"] });
  return folder;
}
