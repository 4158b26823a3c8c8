/** What the operator does straight in the database. Reaching its socket is the proof of authority. */
import { pino } from "pino";
import { UnikilnError } from "../core/errors.ts";
import { listMembers, setMember } from "./accounts/projects.ts";
import { type Caller, issueToken } from "./accounts/tokens.ts";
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
  const caller: Caller = { user, scope: "manage", projectId: null, tokenId: null };
  return (await issueToken(db, caller, "unikiln admin token", days)).token;
}

export async function removeMember(db: Database, name: string, email: string): Promise<void> {
  const project = await db
    .selectFrom("projects")
    .select(["id", "name"])
    .where("name", "=", name)
    .executeTakeFirst();
  if (!project || !(await listMembers(db, project)).some((member) => member.email === email))
    throw new UnikilnError("not_found", `${email} is in no project "${name}". Check both names.`);
  await setMember(db, project, email, null);
}
