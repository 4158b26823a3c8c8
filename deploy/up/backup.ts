/** A backup is a folder with the key, the stored files and a dump. The dump gets its name last, so only a whole one has it. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { cp, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sql } from "kysely";
import { withDatabase } from "../../api/admin.ts";
import { diskShelf } from "../../api/blobs/disk.ts";
import type { Shelf } from "../../api/blobs/shelf.ts";
import { Blobs } from "../../api/blobs.ts";
import type { Database } from "../../api/database/tables.ts";
import type { Connection } from "../../api/index.ts";
import { keepingBlobs, listBlobs } from "../../api/store/deletion.ts";
import { UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import { environment } from "../../host/environment.ts";
import { requireTool } from "../../host/tools.ts";
import { admitGrafana } from "../../migrations/0004-grafana.ts";
import { explainDatabaseError, isExternal, readDatabase, readServiceKey } from "./external.ts";
import { Home } from "./home.ts";
import { postgres, postgresConnection, postgresTool } from "./postgres.ts";
import { inRunningService } from "./running.ts";
import { readS3 } from "./settings.ts";
import { supervise } from "./supervisor.ts";

const DUMP = "database.dump";

type Tool = "pg_dump" | "pg_restore";

async function runTool(root: string, tool: Tool, to: Connection, args: string[]): Promise<void> {
  const { PATH } = environment;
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
  Blobs.open({ blobFolder: join(root, "blobs"), s3: readS3() });

/** False if the file is missing, or no longer has the hash that names it. */
async function copyBlob(sha256: string, from: Pick<Shelf, "has" | "read">, to: Blobs): Promise<boolean> {
  if (!(await from.has(sha256))) return false;
  return to.write(await from.read(sha256), Number.POSITIVE_INFINITY, async (copy) => {
    if (copy.sha256 === sha256) await copy.place();
    return copy.sha256 === sha256;
  });
}

/** Says what has lost each of these files. */
async function describeLosses(db: Database, hashes: string[]): Promise<string[]> {
  const { rows } = await sql<{ sha256: string; what: string; name: string; project: string }>`
    select sha256, what, files.name, projects.name as project from (
      select sha256, 'the upload' as what, name, project_id from uploads
      union select image_sha256, 'the image of', name, project_id from builds join jobs using (id)
    ) files join projects on projects.id = project_id
    where sha256 = any(${hashes}::text[]) order by project, name`.execute(db);
  return rows.map(
    ({ sha256, what, name, project }) => `  ${what} "${name}" in project ${project} (${sha256})`,
  );
}

/** A damaged file must not cost the others, so the work is finished first. It still ends in failure. */
function requireNoLosses(losses: string[], outcome: string, remedy: string): void {
  if (losses.length === 0) return;
  throw new UnikilnError(
    "invalid_config",
    [`${outcome}, but without these files, which are damaged or missing:`, ...losses, remedy].join("\n"),
  );
}

/** With not one of the files in sight, this command is looking in the wrong place. */
async function requireSomeStored(stored: Blobs, hashes: string[]): Promise<void> {
  if (hashes.length === 0) return;
  for (const sha256 of hashes) if (await stored.has(sha256)) return;
  throw new UnikilnError(
    "invalid_config",
    "Every stored file is missing. Give this command the API's own UNIKILN_HOME and UNIKILN_S3_ variables.",
  );
}

const keyIn = (folder: string): string => readFileSync(join(folder, "key"), "utf8").trim();

/** Returns what to tell the operator. */
export async function backUp(root: string, folder: string): Promise<string> {
  const losses = await inRunningService(root, async (db, _url, connection) => {
    if (existsSync(folder) || `${folder}/`.startsWith(`${root}/`)) {
      throw new UnikilnError(
        "conflict",
        `${folder} exists, or is inside the service's own folder. Name a new one elsewhere.`,
      );
    }
    const key = isExternal() ? readServiceKey() : keyIn(root);
    const stored = await storedIn(root);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(join(folder, "key"), key, { mode: 0o600 });
    const copies = await Blobs.open({ blobFolder: join(folder, "blobs") });
    // The files are copied after the dump, and none is removed meanwhile, so each one that it names is there.
    const lost: string[] = [];
    await keepingBlobs(db, async () => {
      await runTool(root, "pg_dump", connection, ["--format=custom", `--file=${join(folder, "partial")}`]);
      const blobs = await listBlobs(db);
      await requireSomeStored(
        stored,
        blobs.flatMap(({ sha256, used }) => (used ? sha256 : [])),
      );
      for (const { sha256, used } of blobs) {
        if (!(await copyBlob(sha256, stored, copies)) && used) lost.push(sha256);
      }
    });
    await runChecked(["sync", "--file-system", folder]);
    await rename(join(folder, "partial"), join(folder, DUMP));
    return describeLosses(db, lost);
  });
  requireNoLosses(
    losses,
    `The backup is in ${folder}`,
    "Upload them again or delete their builds, and then make another.",
  );
  return `The backup is in ${folder}. It holds the key to every secret, so keep it private.`;
}

/** Returns what the database names, and the backup does not have whole. */
async function load(root: string, connection: Connection, folder: string): Promise<string[]> {
  const [copies, stored] = [diskShelf(join(folder, "blobs")), await storedIn(root)];
  const restored = new Set<string>();
  for (const path of readdirSync(join(folder, "blobs"), { recursive: true, encoding: "utf8" })) {
    const sha256 = /^\w\w\/([0-9a-f]{64})$/.exec(path)?.[1];
    if (sha256 && (await copyBlob(sha256, copies, stored))) restored.add(sha256);
  }
  // Roles belong to a server, and this one may have others.
  const flags = ["--single-transaction", "--no-owner", "--no-privileges"];
  await runTool(root, "pg_restore", connection, [...flags, join(folder, DUMP)]);
  return withDatabase(connection, async (db) => {
    await admitGrafana(db);
    const lost = (await listBlobs(db)).filter(({ sha256 }) => !restored.has(sha256));
    return describeLosses(
      db,
      lost.map(({ sha256 }) => sha256),
    );
  });
}

function describeRestored(losses: string[], outcome: string, next: string): string {
  requireNoLosses(losses, outcome, `Restore another copy of the backup, or do without them. ${next}`);
  return `${outcome}. ${next}`;
}

async function restoreHome(root: string, folder: string): Promise<string> {
  const home = await Home.open(root);
  let losses: string[];
  try {
    if (readdirSync(home.path("postgres")).length > 0) {
      throw new UnikilnError("conflict", `${root} already has a database. Set UNIKILN_HOME to a new folder.`);
    }
    await cp(join(folder, "key"), home.path("key"));
    try {
      const server = await supervise(home, postgres(home), new AbortController().signal);
      losses = await load(root, postgresConnection(home), folder).finally(() => server.stop());
    } catch (error) {
      await rm(home.path("postgres"), { recursive: true, force: true });
      throw error;
    }
  } finally {
    home.close();
  }
  return describeRestored(losses, `${root} is restored`, "Start it with `unikiln up`.");
}

async function restoreExternal(root: string, folder: string, keyFile?: string): Promise<string> {
  if (!keyFile && readServiceKey() !== keyIn(folder)) {
    throw new UnikilnError(
      "invalid_config",
      `This backup's secrets open only with its own key. Set UNIKILN_SERVICE_KEY to what ${join(folder, "key")} holds.`,
    );
  }
  const connection = readDatabase();
  const tables = sql`select from pg_tables where schemaname = 'public'`;
  const { rows } = await withDatabase(connection, (db) => tables.execute(db)).catch(explainDatabaseError);
  if (rows.length > 0)
    throw new UnikilnError("conflict", "That database has tables. Set UNIKILN_DATABASE_URL to an empty one.");
  if (keyFile) {
    await writeFile(`${keyFile}.new`, keyIn(folder), { mode: 0o600, flush: true });
    await rename(`${keyFile}.new`, keyFile);
  }
  return describeRestored(
    await load(root, connection, folder),
    "The database and the files are restored",
    "Start `unikiln api`.",
  );
}

/** Returns what to tell the operator. `keyFile` gets the backup's key, once the database is known to be empty. */
export async function restore(root: string, folder: string, keyFile?: string): Promise<string> {
  const absent = [DUMP, "key", "blobs"].find((name) => !existsSync(join(folder, name)));
  if (absent) {
    throw new UnikilnError(
      "invalid_config",
      `${folder} is no whole backup: it has no ${absent}. Name a folder that \`backup\` wrote.`,
    );
  }
  if (isExternal()) return restoreExternal(root, folder, keyFile);
  if (!keyFile) return restoreHome(root, folder);
  throw new UnikilnError(
    "invalid_config",
    "--key-file goes with UNIKILN_DATABASE_URL. Leave it out, and the key is restored to UNIKILN_HOME.",
  );
}
