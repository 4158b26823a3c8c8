/** A backup is a folder with the key, the stored files and a dump. The dump gets its name last, so only a whole one has it. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { cp, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sql } from "kysely";
import { withDatabase } from "../../api/admin.ts";
import { diskShelf } from "../../api/blobs/disk.ts";
import type { Shelf } from "../../api/blobs/shelf.ts";
import { Blobs } from "../../api/blobs.ts";
import type { Connection } from "../../api/index.ts";
import { keepingBlobs, listBlobs } from "../../api/store/deletion.ts";
import { UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import { admitGrafana } from "../../migrations/0004-grafana.ts";
import { note } from "../terminal.ts";
import { explainDatabaseError, isExternal, readDatabase, readServiceKey } from "./external.ts";
import { Home } from "./home.ts";
import { postgres, postgresConnection, postgresTool } from "./postgres.ts";
import { inRunningService } from "./running.ts";
import { readS3 } from "./settings.ts";
import { supervise } from "./supervisor.ts";

const DUMP = "database.dump";

type Tool = "pg_dump" | "pg_restore";

async function runTool(root: string, tool: Tool, to: Connection, args: string[]): Promise<void> {
  const { PATH } = process.env;
  if (!to.connectionString) {
    const address = [`--host=${to.host}`, `--port=${to.port}`, `--username=${to.user}`];
    const command = [postgresTool(root, tool), ...address, `--dbname=${to.database}`, ...args];
    return void (await runChecked(command, { env: { PATH } }));
  }
  // Anyone on the machine can read a command line.
  const url = new URL(to.connectionString);
  const env = { PATH, ...(url.password && { PGPASSWORD: decodeURIComponent(url.password) }) };
  url.password = "";
  await runChecked([requireTool(tool), `--dbname=${url}`, ...args], { env });
}

const storedIn = (root: string): Promise<Blobs> =>
  Blobs.open({ blobFolder: join(root, "blobs"), s3: readS3(process.env) });

async function copyBlob(sha256: string, from: Pick<Shelf, "read">, to: Blobs): Promise<void> {
  await to.write(await from.read(sha256), Number.POSITIVE_INFINITY, async (copy) => {
    if (copy.sha256 === sha256) await copy.place();
    else note(`The stored file ${sha256} is damaged, and is left out.`);
  });
}

const keyIn = (folder: string): string => readFileSync(join(folder, "key"), "utf8").trim();

export async function backUp(root: string, folder: string): Promise<void> {
  await inRunningService(root, async (db, _url, connection) => {
    if (existsSync(folder) || `${folder}/`.startsWith(`${root}/`)) {
      throw new UnikilnError(
        "conflict",
        `${folder} exists, or is inside the service's own folder. Name a new one elsewhere.`,
      );
    }
    const key = isExternal(process.env) ? readServiceKey(process.env) : keyIn(root);
    const stored = await storedIn(root);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(join(folder, "key"), key, { mode: 0o600 });
    const copies = await Blobs.open({ blobFolder: join(folder, "blobs") });
    // The files are copied after the dump, and none is removed meanwhile, so each one that it names is there.
    await keepingBlobs(db, async () => {
      await runTool(root, "pg_dump", connection, ["--format=custom", `--file=${join(folder, "partial")}`]);
      for (const { sha256, used } of await listBlobs(db)) {
        if (await stored.has(sha256)) await copyBlob(sha256, stored, copies);
        else if (used) throw missing(sha256);
      }
    });
    await runChecked(["sync", "--file-system", folder]);
    await rename(join(folder, "partial"), join(folder, DUMP));
  });
  note(`The backup is in ${folder}. It holds the key to every secret, so keep it private.`);
}

function missing(sha256: string): UnikilnError {
  return new UnikilnError(
    "invalid_config",
    `The stored file ${sha256} is missing. Give this command the API's own UNIKILN_HOME and UNIKILN_S3_ variables.`,
  );
}

async function load(root: string, connection: Connection, folder: string): Promise<void> {
  const [copies, stored] = [diskShelf(join(folder, "blobs")), await storedIn(root)];
  for (const path of readdirSync(join(folder, "blobs"), { recursive: true, encoding: "utf8" })) {
    const sha256 = /^\w\w\/([0-9a-f]{64})$/.exec(path)?.[1];
    if (sha256) await copyBlob(sha256, copies, stored);
  }
  // Roles belong to a server, and this one may have others.
  const flags = ["--single-transaction", "--no-owner", "--no-privileges"];
  await runTool(root, "pg_restore", connection, [...flags, join(folder, DUMP)]);
  await withDatabase(connection, admitGrafana);
}

async function restoreHome(root: string, folder: string): Promise<void> {
  const home = await Home.open(root);
  try {
    if (readdirSync(home.path("postgres")).length > 0) {
      throw new UnikilnError("conflict", `${root} already has a database. Set UNIKILN_HOME to a new folder.`);
    }
    await cp(join(folder, "key"), home.path("key"));
    try {
      const server = await supervise(home, postgres(home), new AbortController().signal);
      await load(root, postgresConnection(home), folder).finally(() => server.stop());
    } catch (error) {
      await rm(home.path("postgres"), { recursive: true, force: true });
      throw error;
    }
  } finally {
    home.close();
  }
  note(`${root} is restored. Start it with \`unikiln up\`.`);
}

async function restoreExternal(root: string, folder: string): Promise<void> {
  if (readServiceKey(process.env) !== keyIn(folder)) {
    throw new UnikilnError(
      "invalid_config",
      `This backup's secrets open only with its own key. Set UNIKILN_SERVICE_KEY to what ${join(folder, "key")} holds.`,
    );
  }
  const connection = readDatabase(process.env);
  const tables = sql`select from pg_tables where schemaname = 'public'`;
  const { rows } = await withDatabase(connection, (db) => tables.execute(db)).catch(explainDatabaseError);
  if (rows.length > 0)
    throw new UnikilnError("conflict", "That database has tables. Set UNIKILN_DATABASE_URL to an empty one.");
  await load(root, connection, folder);
  note("The database and the files are restored. Start `unikiln api`.");
}

export async function restore(root: string, folder: string): Promise<void> {
  if (!existsSync(join(folder, DUMP))) {
    throw new UnikilnError(
      "invalid_config",
      `${folder} is no whole backup: it has no ${DUMP}. Name a folder that \`backup\` wrote.`,
    );
  }
  await (isExternal(process.env) ? restoreExternal : restoreHome)(root, folder);
}
