/** The way into a service that `up` is running on this machine, or whose database the environment names. */
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { withDatabase } from "../../api/admin.ts";
import { type Connection, isOutage } from "../../api/database/connect.ts";
import type { Database } from "../../api/database/tables.ts";
import { UnikilnError } from "../../core/errors.ts";
import { environment } from "../../host/environment.ts";
import { DEFAULT_PORT } from "./address.ts";
import { explainDatabaseError, isExternal, readDatabase } from "./external.ts";
import { postgresConnection } from "./postgres.ts";

/** `action` also gets the service's address, and the way to its database. */
export async function inRunningService<Value>(
  root: string,
  action: (db: Database, url: string, connection: Connection) => Promise<Value>,
): Promise<Value> {
  if (isExternal()) {
    const connection = readDatabase();
    const url = environment.UNIKILN_PUBLIC_URL ?? `http://localhost:${DEFAULT_PORT}`;
    return withDatabase(connection, (db) => action(db, url, connection)).catch(explainDatabaseError);
  }
  const absent = (cause?: unknown): UnikilnError =>
    new UnikilnError(
      "unavailable",
      `No service that this user may manage is running on ${root}. ` +
        "Start `unikiln up` and wait for its address, or use its user and its UNIKILN_HOME.",
      { cause },
    );
  let fd: number;
  let url: string | undefined;
  try {
    url = /, at (\S+)/.exec(readFileSync(join(root, "lock"), "utf8"))?.[1];
    fd = openSync(root, "r");
  } catch (error) {
    throw absent(error);
  }
  try {
    if (url === undefined) throw absent();
    const connection = postgresConnection({
      socketPath: (...parts) => join(`/proc/${process.pid}/fd/${fd}`, ...parts),
    });
    return await withDatabase(connection, (db) => action(db, String(url), connection));
  } catch (error) {
    throw isOutage(error) ? absent(error) : error;
  } finally {
    closeSync(fd);
  }
}
