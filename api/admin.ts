/** What the operator does straight in the database. Reaching its socket is the proof of authority. */
import { pino } from "pino";
import { issueToken } from "./accounts/tokens.ts";
import { ensureUser } from "./accounts/users.ts";
import { type Connection, connect } from "./database/connect.ts";
import type { Database } from "./database/tables.ts";

export async function withDatabase<Value>(
  connection: Connection,
  action: (db: Database) => Promise<Value>,
): Promise<Value> {
  const db = connect(connection, pino({ enabled: false }));
  return action(db).finally(() => db.destroy());
}

/** A token that can do all that the account can. The account is created if need be. */
export async function operatorToken(db: Database, email: string, days: number): Promise<string> {
  const user = await ensureUser(db, email);
  return (await issueToken(db, { user, scope: "manage", projectId: null }, "unikiln admin token", days))
    .token;
}
