import { Kysely, Migrator, PostgresDialect, sql } from "kysely";
import pg from "pg";
import type { Logger } from "pino";
import { UnikilnError } from "../../core/errors.ts";
import { MIGRATIONS } from "../../migrations/index.ts";
import type { Database, Tables } from "./tables.ts";

export type Connection = pg.ClientConfig;

/** The database's clock: the only one that leases and timestamps use. */
export const NOW = sql<Date>`now()`;

export const secondsFromNow = (seconds: number) => sql<Date>`now() + make_interval(secs => ${seconds})`;

export function connect(connection: Connection, log: Logger): Database {
  const types = new pg.TypeOverrides();
  // Sizes and counters stay far below 2^53.
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({ ...connection, types, connectionTimeoutMillis: 30_000 });
  // An error event that nothing hears ends the process. A query in flight fails by itself.
  pool.on("connect", (client) => client.on("error", () => undefined));
  pool.on("error", (error) => log.warn({ err: error }, "lost an idle connection to PostgreSQL"));
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
}

/** Applies what is new, in one transaction and under a lock. */
export async function migrate(db: Database): Promise<void> {
  const migrator = new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } });
  const { error } = await migrator.migrateToLatest();
  if (error instanceof Error && /previously executed migration .* is missing/.test(error.message)) {
    throw new UnikilnError(
      "invalid_config",
      "This data was written by a newer Unikiln. Upgrade, or use another UNIKILN_HOME or database.",
    );
  }
  if (error) throw error;
}

/** Whether the error says that PostgreSQL is down or restarting, so that a later try may work. */
export function isOutage(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return /^(08|57P)/.test(error.code ?? "");
  const { syscall, code, message = "" } = error as NodeJS.ErrnoException;
  // A name with several addresses fails with one error for each.
  if (error instanceof AggregateError) return error.errors.every(isOutage);
  if (syscall === "connect" || syscall === "getaddrinfo") return true;
  if (syscall && ["EPIPE", "ECONNRESET", "ETIMEDOUT", "EHOSTUNREACH"].includes(code ?? "")) return true;
  return /^(Connection terminated|Client has encountered a connection error|timeout exceeded)/.test(message);
}
