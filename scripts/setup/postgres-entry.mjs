// Makes catalog:postgres from this machine's own PostgreSQL. Its libraries differ from one distribution to the next, and
// its data is large, so a package does not carry it as it does the other entries.

import {
  appendFileSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { isRoot, outputOf, root, run, say } from "../lib/system.mjs";
import { linuxDir } from "./linux.mjs";

/** The same folder as `machineCatalogDir` in host/paths.ts. */
const MACHINE_CATALOG = join(dirname(linuxDir), "machine-catalog");
const INSTALLED = "/usr/lib/postgresql";
const NOBODY = 65534;

/** Makes a cluster in `folder`, with pgbench's tables. The server listens only on a socket in that folder.
 * @param {string} bin @param {string} folder */
function makeCluster(bin, folder) {
  // PostgreSQL refuses to run as root.
  if (isRoot) chownSync(folder, NOBODY, NOBODY);
  const asUser = isRoot ? ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"] : [];
  /** No PG variable of the caller's may steer it to another server. GMT needs no files of time zones.
   * @param {string} program @param {string[]} args */
  const postgres = (program, ...args) =>
    run([...asUser, "env", "-i", "TZ=GMT", join(bin, program), ...args], { cwd: folder, quiet: true });

  postgres(
    "initdb",
    "-D",
    "cluster",
    "-U",
    "postgres",
    "--auth=trust",
    "--encoding=UTF8",
    "--locale=C",
    "--no-sync",
  );
  appendFileSync(join(folder, "cluster", "pg_hba.conf"), "host all all all trust\n");
  // At this level the tables' rows are not logged, which keeps the log to one segment.
  const options = `-h '' -k ${folder} -c fsync=off -c wal_level=minimal -c max_wal_senders=0`;
  postgres("pg_ctl", "start", "-D", "cluster", "-l", "log", "-o", options);
  try {
    postgres("pgbench", "--initialize", "-h", folder, "-U", "postgres", "postgres");
  } finally {
    postgres("pg_ctl", "stop", "-D", "cluster");
  }
}

export function buildPostgresEntry() {
  const versions = existsSync(INSTALLED) ? readdirSync(INSTALLED).sort((a, b) => Number(b) - Number(a)) : [];
  const version = versions.find((it) => existsSync(join(INSTALLED, it, "bin", "postgres")));
  if (!version) return say(`No PostgreSQL is in ${INSTALLED}, so the catalog has no postgres entry.`);
  const [bin, built] = [join(INSTALLED, version, "bin"), join(MACHINE_CATALOG, "postgres")];
  const recipe = {
    stamp: join(MACHINE_CATALOG, "postgres.stamp"),
    inputs: ["catalog/postgres", "scripts/setup/postgres-entry.mjs"],
    outputs: [join(built, "unikiln.yaml")],
    toolchain: outputOf([join(bin, "postgres"), "--version"]),
  };
  whenStale(recipe, () => {
    say("Building postgres for the catalog.");
    withScratch(MACHINE_CATALOG, (scratch) => {
      const entry = join(scratch, "postgres");
      cpSync(join(root, "catalog", "postgres"), entry, { recursive: true });
      for (const path of [join(bin, "postgres"), `/usr/share/postgresql/${version}/timezonesets`])
        cpSync(path, join(entry, path), { recursive: true });
      // The server loads nothing from it, but checks that it is there.
      mkdirSync(join(entry, INSTALLED, version, "lib"));
      withScratch("/tmp", (folder) => {
        makeCluster(bin, folder);
        cpSync(join(folder, "cluster"), join(entry, "cluster"), { recursive: true });
      });
      run(["chmod", "-R", "a+rX", entry]);
      rmSync(built, { recursive: true, force: true });
      renameSync(entry, built);
    });
  });
}
