/** A backup is a folder with the key, the stored files and a dump. The dump gets its name last, so only a whole one has it. */
import { existsSync, readdirSync } from "node:fs";
import { cp, mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { sql } from "kysely";
import { withDatabase } from "../../api/admin.ts";
import type { Connection } from "../../api/index.ts";
import { keepingBlobs } from "../../api/store/deletion.ts";
import { UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import { note } from "../terminal.ts";
import { Home } from "./home.ts";
import { postgres, postgresConnection, postgresTool } from "./postgres.ts";
import { inRunningService } from "./running.ts";
import { supervise } from "./supervisor.ts";

const DUMP = "database.dump";

async function runTool(
  root: string,
  tool: "pg_dump" | "pg_restore",
  to: Connection,
  args: string[],
): Promise<void> {
  const address = [
    `--host=${to.host}`,
    `--port=${to.port}`,
    `--username=${to.user}`,
    `--dbname=${to.database}`,
  ];
  await runChecked([postgresTool(root, tool), ...address, ...args], { env: { PATH: process.env.PATH } });
}

async function copyFiles(from: string, to: string): Promise<void> {
  await cp(join(from, "key"), join(to, "key"));
  const incoming = (path: string): boolean => basename(path) === "incoming";
  await cp(join(from, "blobs"), join(to, "blobs"), { recursive: true, filter: (path) => !incoming(path) });
}

export async function backUp(root: string, folder: string): Promise<void> {
  await inRunningService(root, async (db, _url, connection) => {
    if (existsSync(folder) || `${folder}/`.startsWith(`${root}/`)) {
      throw new UnikilnError(
        "conflict",
        `${folder} exists, or is inside the service's own folder. Name a new one elsewhere.`,
      );
    }
    await mkdir(folder, { recursive: true, mode: 0o700 });
    // The files are copied after the dump, and none is removed meanwhile, so each one that it names is there.
    await keepingBlobs(db, async () => {
      await runTool(root, "pg_dump", connection, ["--format=custom", `--file=${join(folder, "partial")}`]);
      await copyFiles(root, folder);
    });
    await runChecked(["sync", "--file-system", folder]);
    await rename(join(folder, "partial"), join(folder, DUMP));
  });
  note(`The backup is in ${folder}. It holds the key to every secret, so keep it private.`);
}

async function load(home: Home, folder: string): Promise<void> {
  const server = await supervise(home, postgres(home), new AbortController().signal);
  try {
    const connection = postgresConnection(home);
    // A role belongs to the server, so no dump of a database holds it.
    await withDatabase(connection, (db) => sql`create role unikiln_grafana login`.execute(db));
    await runTool(home.path(), "pg_restore", connection, ["--single-transaction", join(folder, DUMP)]);
  } finally {
    await server.stop();
  }
}

export async function restore(root: string, folder: string): Promise<void> {
  if (!existsSync(join(folder, DUMP))) {
    throw new UnikilnError(
      "invalid_config",
      `${folder} is no whole backup: it has no ${DUMP}. Name a folder that \`backup\` wrote.`,
    );
  }
  const home = await Home.open(root);
  try {
    if (readdirSync(home.path("postgres")).length > 0) {
      throw new UnikilnError("conflict", `${root} already has a database. Set UNIKILN_HOME to a new folder.`);
    }
    await copyFiles(folder, root);
    await load(home, folder).catch(async (error: unknown) => {
      await rm(home.path("postgres"), { recursive: true, force: true });
      throw error;
    });
  } finally {
    home.close();
  }
  note(`${root} is restored. Start it with \`unikiln up\`.`);
}
