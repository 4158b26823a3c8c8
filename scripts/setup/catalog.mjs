// Builds catalog/NAME into dist/catalog/NAME: its program, beside its unikiln.yaml and the files that it names.

import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename, join, resolve } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { attempt, outputOf, root, run, say, which } from "../lib/system.mjs";
import { extractPackages } from "./linux.mjs";
import { installPackages } from "./packages.mjs";
import { goBuild, goVersion, rustVersion } from "./toolchains.mjs";

const RUST_TARGET = "x86_64-unknown-linux-gnu";
const PYTHON = "/usr/bin/python3";
const BARE = ["-nostdlib", "-no-pie", "-fno-stack-protector", "-fno-asynchronous-unwind-tables"];

/**
 * @typedef {object} Entry
 * @property {(cwd: string, folder: string, name: string) => void} [make] Puts the program in `folder`.
 * @property {string[]} [files] Copied as they are.
 * @property {string} [basis] An earlier entry, whose program and files `make` takes.
 * @property {() => string | undefined} [toolchain]
 */

/** @param {string[]} flags @returns {Entry["make"]} */
function gcc(...flags) {
  return (cwd, folder, name) => {
    const sources = readdirSync(cwd).filter((file) => file.endsWith(".c"));
    run(["gcc", "-O2", "-s", "-Wall", "-o", join(folder, name), ...sources, ...flags], { cwd });
  };
}

/** Takes a program out of its package, which is never installed, since that would start a server.
 * @param {string} program Its path. The package has its name. @param {string} folder */
function fetchServer(program, folder) {
  const name = basename(program);
  withScratch(join(root, "dist"), (cwd) => {
    if (which("apt-get") && attempt(["apt-get", "download", name], { cwd, quiet: true })) {
      run(["dpkg-deb", "--extract", ...readdirSync(cwd), "own"], { cwd });
    }
    const source = existsSync(join(cwd, "own", program)) ? "own" : "debian";
    if (source === "debian") extractPackages([name], join(cwd, source));
    copyFileSync(join(cwd, source, program), join(folder, name));
  });
}

/** @type {Record<string, Entry>} */
const ENTRIES = {
  hello: { make: gcc("-Os", "-static", ...BARE, "-Wl,--build-id=none,-z,noseparate-code") },
  micro: { make: gcc("-static") },
  stream: { make: gcc("-static", "-fno-tree-loop-distribute-patterns", "-lm") },
  scaling: { make: gcc("-static") },
  sqlite: {
    make(...paths) {
      installPackages({ "libsqlite3-dev": ["/usr/include/sqlite3.h"] });
      // The linker warns of `dlopen`, which only SQLite's extensions use.
      gcc("-static", "-lsqlite3", "-lm")?.(...paths);
    },
  },
  guestbook: { make: gcc("-pthread"), files: ["template.html", "seed.redis"] },
  "go-http": { toolchain: goVersion, make: (cwd, folder, name) => goBuild(cwd, join(folder, name)) },
  "rust-http": {
    toolchain: rustVersion,
    make(cwd, folder, name) {
      const env = { RUSTFLAGS: "-C target-feature=+crt-static" };
      run(["cargo", "build", "--release", "--locked", "--target", RUST_TARGET], { cwd, env });
      const built = resolve(cwd, process.env.CARGO_TARGET_DIR || "target", RUST_TARGET, "release", name);
      copyFileSync(built, join(folder, name));
    },
  },
  "uring-http": {
    make(...paths) {
      installPackages({ "liburing-dev": ["/usr/include/liburing.h"] });
      gcc("-static", "-luring")?.(...paths);
    },
  },
  nginx: {
    files: ["nginx.conf", "www", "passwd", "group"],
    make(_, folder) {
      fetchServer("/usr/sbin/nginx", folder);
      const lines = Array.from({ length: 2 ** 17 - 1 }, (_, line) => `${String(line).padStart(7, "0")}\n`);
      writeFileSync(join(folder, "www", "bulk"), `${lines.join("")}</html>\n`);
    },
  },
  "nginx-h2": {
    basis: "nginx",
    make(_, folder) {
      const nginx = join(root, "dist", "catalog", "nginx");
      for (const file of ["nginx", "passwd", "group", "www/index.html"])
        cpSync(join(nginx, file), join(folder, file));
      // Newer versions have a directive for it, which older ones lack. All take this parameter.
      const config = readFileSync(join(nginx, "nginx.conf"), "utf8").replace(
        "listen 8080",
        "listen 8080 http2",
      );
      writeFileSync(join(folder, "nginx.conf"), config);
    },
  },
  "go-grpc": {
    toolchain: goVersion,
    // The tag is the engine's, whose compiled packages it then shares. A profile needs its symbols, but no DWARF.
    make: (cwd, folder, name) => goBuild(cwd, join(folder, name), ["-tags=grpcnotrace", "-ldflags=-w"]),
  },
  memcached: { make: (_, folder) => fetchServer("/usr/bin/memcached", folder) },
  redis: {
    toolchain: () => outputOf(["redis-server", "--version"]),
    make: (_, folder) => copyFileSync(which("redis-server") ?? "", join(folder, "redis-server")),
  },
  fio: {
    files: ["jobs.fio"],
    toolchain: () => outputOf(["fio", "--version"]),
    make: (_, folder) => copyFileSync(which("fio") ?? "", join(folder, "fio")),
  },
  firewall: { files: ["rules.nft"] },
  "node-http": { files: ["server.cjs"] },
  "python-http": {
    files: ["server.py"],
    make(cwd, folder) {
      installPackages({ python3: [PYTHON] });
      run([PYTHON, "-B", "-E", "-S", "collect.py", folder], { cwd });
    },
  },
};

/** The runner's own load generator. It shares most of its compiled code with go-http. */
export function buildLoad() {
  const recipe = {
    stamp: "dist/stamps/load",
    inputs: ["runner/load"],
    outputs: ["dist/load"],
    toolchain: goVersion(),
  };
  whenStale(recipe, () => {
    say("Building the load generator.");
    goBuild(join(root, "runner", "load"), join(root, "dist", "load"));
  });
}

export function buildCatalog() {
  for (const [name, { toolchain, make, basis, files = [] }] of Object.entries(ENTRIES)) {
    const [source, built] = [join("catalog", name), join(root, "dist", "catalog", name)];
    const recipe = {
      stamp: `dist/stamps/catalog-${name}`,
      inputs: [source, ...(basis ? [join("catalog", basis)] : []), "scripts/setup/catalog.mjs"],
      outputs: [join(built, "unikiln.yaml")],
      toolchain: toolchain?.(),
    };
    whenStale(recipe, () => {
      say(`Building ${name} for the catalog.`);
      withScratch(join(root, "dist"), (scratch) => {
        const folder = join(scratch, name);
        for (const file of ["unikiln.yaml", ...files]) {
          cpSync(join(root, source, file), join(folder, file), { recursive: true });
        }
        make?.(join(root, source), folder, name);
        mkdirSync(join(built, ".."), { recursive: true });
        rmSync(built, { recursive: true, force: true });
        renameSync(folder, built);
      });
    });
  }
}
