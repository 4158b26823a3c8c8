// Finds the machine's programs. Nothing here runs them.

import { accessSync, constants, existsSync, readdirSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { UnikilnError } from "../core/errors.ts";
import { environment } from "./environment.ts";
import { setupCommand } from "./paths.ts";

/** Each tool, with the Debian and Ubuntu package that holds it. */
export const TOOLS = {
  "qemu-system-x86_64": "qemu-system-x86",
  wrk: "wrk",
  ab: "apache2-utils",
  "redis-benchmark": "redis-tools",
  memcaslap: "libmemcached-tools",
  h2load: "nghttp2-client",
  dnsmasq: "dnsmasq-base",
  "fsck.erofs": "erofs-utils",
  "eu-stack": "elfutils",
  gdbserver: "gdbserver",
  debugfs: "e2fsprogs",
  mke2fs: "e2fsprogs",
  e2fsck: "e2fsprogs",
  resize2fs: "e2fsprogs",
  ip: "iproute2",
  unshare: "util-linux",
  nsenter: "util-linux",
  setpriv: "util-linux",
  taskset: "util-linux",
  prlimit: "util-linux",
  mount: "mount",
  losetup: "mount",
  flock: "util-linux",
  git: "git",
  lz4: "lz4",
  xz: "xz-utils",
  zstd: "zstd",
  bzip2: "bzip2",
  runc: "runc",
  slirp4netns: "slirp4netns",
  nft: "nftables",
  "iptables-legacy-restore": "iptables",
  ipset: "ipset",
  iperf3: "iperf3",
  busybox: "busybox",
  newuidmap: "uidmap",
  newgidmap: "uidmap",
  postgres: "postgresql",
  initdb: "postgresql",
  pg_dump: "postgresql",
  pg_restore: "postgresql",
  pgbench: "postgresql",
  psql: "postgresql",
  "redis-server": "redis-server",
} as const;

export type Tool = keyof typeof TOOLS;

/** Where AppArmor limits user namespaces, set-up puts an `unshare` here that is allowed them. */
const OWN_TOOLS = "/usr/local/lib/unikiln";
const POSTGRESQL_ROOT = "/usr/lib/postgresql";

/** Debian keeps PostgreSQL's server programs off the PATH, in a folder for each major version. Newest first. */
export function postgresqlDirs(): string[] {
  if (!existsSync(POSTGRESQL_ROOT)) return [];
  return readdirSync(POSTGRESQL_ROOT)
    .sort((a, b) => Number(b) - Number(a))
    .map((version) => join(POSTGRESQL_ROOT, version, "bin"));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The program's absolute path, or `undefined`. */
export function findTool(name: Tool | (string & {})): string | undefined {
  const onPath = (environment.PATH ?? "").split(delimiter).filter(isAbsolute);
  return [OWN_TOOLS, ...onPath, "/usr/sbin", "/sbin", ...postgresqlDirs()]
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

/** The program's absolute path. Throws `missing_tool` with the remedy. */
export function requireTool(name: Tool): string {
  const path = findTool(name);
  if (path) return path;
  throw new UnikilnError(
    "missing_tool",
    `${name} is not installed. Run \`${setupCommand}\`, or install the package ${TOOLS[name]}.`,
  );
}

/** Returns `path`, which set-up builds or fetches. Throws `missing_tool` if `what` is not there. */
export function requireBuilt(path: string, what: string): string {
  if (existsSync(path)) return path;
  throw new UnikilnError("missing_tool", `${what} is missing from ${path}. Run \`${setupCommand}\`.`);
}
