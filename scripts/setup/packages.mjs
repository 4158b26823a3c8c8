// System packages. Each is installed only if what it provides is missing, wherever that may have come from.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../lib/stamp.mjs";
import { asRoot, attempt, cacheDir, outputOf, run, SetupError, say, which } from "../lib/system.mjs";

/** Each package, with the programs or absolute paths that show it is there.
 * @typedef {Record<string, string[]>} Packages */

/** @type {Packages} */
export const RUN_PACKAGES = {
  "qemu-system-x86": ["qemu-system-x86_64"],
  postgresql: ["postgres", "initdb", "pg_dump", "pg_restore", "pgbench", "psql"],
  "redis-server": ["redis-server"],
  wrk: ["wrk"],
  iperf3: ["iperf3"],
  iptables: ["iptables-legacy-restore"],
  ipset: ["ipset"],
  busybox: ["busybox"],
  "apache2-utils": ["ab"],
  "redis-tools": ["redis-benchmark", "redis-cli"],
  // It may lack memcaslap itself, and so the library that both it and memcached need. See memcaslap.mjs.
  "libmemcached-tools": ["memcslap"],
  "libevent-2.1-7": ["/usr/lib/x86_64-linux-gnu/libevent-2.1.so.7"],
  "nghttp2-client": ["h2load"],
  "dnsmasq-base": ["dnsmasq"],
  "erofs-utils": ["mkfs.erofs", "fsck.erofs"],
  e2fsprogs: ["mke2fs", "e2fsck", "resize2fs", "debugfs"],
  elfutils: ["eu-stack"],
  gdbserver: ["gdbserver"],
  fio: ["fio"],
  iproute2: ["ip"],
  mount: ["mount", "losetup"],
  git: ["git"],
  "xz-utils": ["xz"],
  lz4: ["lz4"],
  zstd: ["zstd"],
  bzip2: ["bzip2"],
  "ca-certificates": ["/etc/ssl/certs/ca-certificates.crt"],
  runc: ["runc"],
  slirp4netns: ["slirp4netns"],
  nftables: ["nft"],
  uidmap: ["newuidmap", "newgidmap"],
  "util-linux": ["unshare", "nsenter", "setpriv", "taskset", "prlimit", "flock"],
};

/** @type {Packages} */
export const BUILD_PACKAGES = {
  gcc: ["gcc", "cc"],
  binutils: ["objcopy", "readelf"],
  "libc6-dev": ["/usr/include/stdio.h"],
};

/** @type {Packages} */
export const TEST_PACKAGES = {
  ...(process.env.CHROMIUM ? {} : { chromium: ["chromium"] }),
  "fonts-dejavu-core": ["/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"],
  "docker-registry": ["docker-registry"],
  ovmf: ["/usr/share/ovmf/OVMF.fd"],
  "qemu-utils": ["qemu-img"],
  buildah: ["buildah"],
  "musl-tools": ["musl-gcc"],
  procps: ["ps"],
  curl: ["curl"],
  jq: ["jq"],
  zsh: ["zsh"],
  gdb: ["gdb"],
};

/** Packages that start a system service of the same name, with the package that holds the service. */
const SERVICES = {
  postgresql: "postgresql-common",
  "redis-server": "redis-server",
  "docker-registry": "docker-registry",
  fio: "fio",
};

/** @returns {string[]} */
function installedServices() {
  return Object.entries(SERVICES)
    .filter(([, holder]) => /^Status: .* installed$/m.test(outputOf(["dpkg-query", "-s", holder]) ?? ""))
    .map(([name]) => name);
}

/** @param {string} provided @returns {boolean} */
function isPresent(provided) {
  if (provided.startsWith("/")) return existsSync(provided);
  const postgresql = "/usr/lib/postgresql";
  const versions = existsSync(postgresql) ? readdirSync(postgresql) : [];
  return (
    which(
      provided,
      versions.map((version) => join(postgresql, version, "bin")),
    ) !== undefined
  );
}

/** @param {Packages} packages @returns {string[]} */
function missingFrom(packages) {
  return Object.entries(packages).flatMap(([name, provided]) => (provided.every(isPresent) ? [] : [name]));
}

/** @param {string} name */
function turnOffService(name) {
  say(`Turning off the system's new ${name} service: Unikiln runs its own copy.`);
  const commands = existsSync("/run/systemd/system")
    ? [["systemctl", "disable", "--now", name]]
    : [
        ["service", name, "stop"],
        ["update-rc.d", name, "disable"],
      ];
  for (const command of commands) attempt(asRoot(command));
}

/** @param {string[]} names */
function aptInstall(names) {
  if (!which("apt-get")) {
    throw new SetupError(
      `This system has no apt-get. Install its equivalents of ${names.join(", ")}, and try again.`,
    );
  }
  say(`Installing the packages ${names.join(", ")}.`);
  const servicesBefore = installedServices();
  const apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"];
  // One unreachable third-party source fails the update, and need not fail the install.
  attempt(asRoot([...apt, "update"]));
  try {
    run(asRoot([...apt, "install", "-y", "--no-install-recommends", ...names]));
  } finally {
    for (const name of installedServices()) if (!servicesBefore.includes(name)) turnOffService(name);
  }
}

/** @param {Packages} packages */
export function installPackages(packages) {
  if (missingFrom(packages).length === 0) return;
  withLock(join(cacheDir, "locks", "apt"), () => {
    const missing = missingFrom(packages);
    if (missing.length > 0) aptInstall(missing);
  });
}
