/** API tokens. One can do no more than its scope, and no more than its user can at the time. What it makes ends with it. */
import { type RawBuilder, sql } from "kysely";
import type { IssuedToken, Scope, Token, User } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Database } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { hashOf, newCredential } from "./keys.ts";
import { enabledUsers } from "./users.ts";

/** On whose behalf a request is made. A browser's session has the widest scope and every project. */
export interface Caller {
  user: User;
  scope: Scope;
  projectId: string | null;
  /** Null for a session, and for the operator. */
  tokenId: string | null;
}

/** When something that is made now ends: after `seconds`, or with the token that makes it, if that is sooner. */
export function expiryOf(seconds: number, tokenId: string | null): RawBuilder<Date> {
  return sql<Date>`least(${secondsFromNow(seconds)}, (select expires_at from tokens where id = ${tokenId}))`;
}

/** So that a busy token does not cost a write for each request. */
const USE_NOTED_SECONDS = 60;

export async function listTokens(db: Database, user: User, id?: string): Promise<Token[]> {
  const rows = await db
    .selectFrom("tokens")
    .leftJoin("projects", "projects.id", "tokens.project_id")
    .selectAll("tokens")
    .select("projects.name as project")
    .where("user_id", "=", user.id)
    .$if(id !== undefined, (tokens) => tokens.where("tokens.id", "=", String(id)))
    .orderBy("tokens.created_at", "desc")
    .execute();
  return rows.map(({ id, name, scope, project, created_at, expires_at, used_at, parent_id }) => ({
    id,
    name,
    scope,
    project,
    createdAt: created_at.toISOString(),
    expiresAt: expires_at.toISOString(),
    usedAt: used_at?.toISOString() ?? null,
    parent: parent_id,
  }));
}

export async function issueToken(
  db: Database,
  { user, scope, projectId, tokenId }: Caller,
  name: string,
  days: number,
): Promise<IssuedToken> {
  const token = newCredential("ukt");
  const { id } = await db
    .insertInto("tokens")
    .values({
      user_id: user.id,
      project_id: projectId,
      name: storedText(name),
      scope,
      sha256: hashOf(token),
      expires_at: expiryOf(days * 24 * 3600, tokenId),
      parent_id: tokenId,
    })
    .returning("id")
    .executeTakeFirstOrThrow();
  const [listed] = await listTokens(db, user, id);
  return { ...(listed as Token), token };
}

export async function revokeToken(db: Database, user: User, id: string): Promise<void> {
  const { numDeletedRows } = await db
    .deleteFrom("tokens")
    .where("id", "=", id)
    .where("user_id", "=", user.id)
    .executeTakeFirstOrThrow();
  if (numDeletedRows === 0n) throw new UnikilnError("not_found", `You have no token ${id}. Check your list.`);
}

export async function callerOfToken(db: Database, token: string): Promise<Caller> {
  const row = await enabledUsers(db)
    .innerJoin("tokens", "tokens.user_id", "users.id")
    .select(["tokens.id as tokenId", "scope", "project_id as projectId"])
    .select(({ eb }) => eb("used_at", ">", secondsFromNow(-USE_NOTED_SECONDS)).as("noted"))
    .where("sha256", "=", hashOf(token))
    .where("expires_at", ">", NOW)
    .executeTakeFirst();
  if (!row) {
    throw new UnikilnError(
      "unauthorized",
      "The token is wrong, expired or revoked. Make a new one on the Account page, or with `unikiln admin token`.",
    );
  }
  const { tokenId, scope, projectId, noted, ...user } = row;
  if (!noted) await db.updateTable("tokens").set({ used_at: NOW }).where("id", "=", tokenId).execute();
  return { user, scope, projectId, tokenId };
}
