// Debian's own programs, for the kernel's tests: packages unpacked into dist/debian/NAME, and never installed.

import { copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { root, run, say } from "../lib/system.mjs";
import { extractPackages } from "./linux.mjs";

const SHELL = ["base-passwd", "netbase", "libc-bin", "bash", "dash", "coreutils", "grep", "sed", "hostname"];
const UNUSED = ["usr/share/doc", "usr/share/man", "usr/share/info", "usr/share/locale", "var/cache", "dev"];

/** Python is several times slower to start without its bytecode. This is the root's own Python, run in place.
 * @param {string} folder */
function compilePython(folder) {
  const libraries = ["lib", "usr/lib"].map((prefix) => join(folder, prefix, "x86_64-linux-gnu"));
  const loader = [
    join(folder, "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"),
    "--library-path",
    libraries.join(":"),
  ];
  const skipped = "/(lib2to3|distutils|test/(?!support|test_asyncio/(utils|functional)|__init__))";
  const options = ["-q", "-f", "-s", folder, "-p", "/", "-x", `python3.11${skipped}`];
  const compileAll = ["-I", "-m", "compileall", ...options, join(folder, "usr/lib/python3.11")];
  run([...loader, join(folder, "usr/bin/python3.11"), ...compileAll]);
}

/** `configure` does what the tests need of the packages' own scripts.
 * @type {Record<string, { packages: string[], configure?: (folder: string) => void }>} */
const ROOTS = {
  base: {
    packages: ["python3", "libpython3.11-testsuite", "nginx", "sqlite3", "gzip", "findutils"],
    configure(folder) {
      mkdirSync(join(folder, "var/www/html"), { recursive: true });
      symlinkSync("/etc/nginx/sites-available/default", join(folder, "etc/nginx/sites-enabled/default"));
      copyFileSync(
        join(folder, "usr/share/nginx/html/index.html"),
        join(folder, "var/www/html/index.nginx-debian.html"),
      );
      compilePython(folder);
    },
  },
  servers: { packages: ["postgresql-15", "nodejs", "openjdk-17-jre-headless", "util-linux"] },
  stress: { packages: ["stress-ng", "procps", "iproute2", "libnuma1", "libaio1", "gzip"] },
  tracers: { packages: ["strace", "openssh-server", "php8.2-fpm", "libfcgi-bin"] },
  io: { packages: ["strace", "fio"] },
};

/** @param {string} name */
export function ensureDebianRoot(name) {
  const { packages = [], configure } = ROOTS[name] ?? {};
  const built = join(root, "dist", "debian", name);
  const recipe = {
    stamp: `dist/stamps/debian-${name}`,
    inputs: ["scripts/setup/debian.mjs"],
    outputs: [built],
  };
  whenStale(recipe, () => {
    say(`Unpacking Debian's ${packages.join(", ")} into ${built}.`);
    withScratch(join(root, "dist", "debian"), (scratch) => {
      const folder = join(scratch, name);
      extractPackages([...SHELL, ...packages], folder);
      for (const path of UNUSED) rmSync(join(folder, path), { recursive: true, force: true });
      for (const file of ["passwd", "group"]) {
        copyFileSync(join(folder, "usr/share/base-passwd", `${file}.master`), join(folder, "etc", file));
      }
      // mmdebstrap copies these from this machine.
      writeFileSync(join(folder, "etc/resolv.conf"), "nameserver 127.0.0.1\n");
      rmSync(join(folder, "etc/hostname"), { force: true });
      rmSync(join(folder, "etc/apt"), { recursive: true, force: true });
      for (const path of ["run", "var/tmp"]) mkdirSync(join(folder, path), { recursive: true });
      configure?.(folder);
      rmSync(built, { recursive: true, force: true });
      renameSync(folder, built);
    });
  });
}
