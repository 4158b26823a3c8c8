/** One-time links, which create an account or reset its password. An address has at most one. */
import type { OpenInvitation } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { NOW } from "../database/connect.ts";
import type { Database, Tx } from "../database/tables.ts";
import { hashOf, newCredential } from "./keys.ts";
import { expiryOf } from "./tokens.ts";
import { findEnabled, inTurn, isClaimed } from "./users.ts";

const INVITATION_SECONDS = 7 * 24 * 3600;

/**
 * The path of a link that sets the address's password, or with no address, claims the service. It replaces any before
 * it. `tokenId` is the token that asks for it, if one does.
 */
export function invite(
  db: Database,
  email: string | null,
  tokenId: string | null = null,
): Promise<{ path: string; expiresAt: string }> {
  return inTurn(db, async (tx) => {
    const user = email === null ? undefined : await findEnabled(tx, email);
    // The link would give the token's holder an admin's session, which outlasts the token.
    if (user?.admin && tokenId !== null) {
      throw new UnikilnError(
        "forbidden",
        "A token cannot reset an admin's password. Use the Account page, or `unikiln admin invite`.",
      );
    }
    await tx.deleteFrom("invitations").where("email", "is not distinct from", email).execute();
    const code = newCredential("uki");
    const { expires_at } = await tx
      .insertInto("invitations")
      .values({
        code_sha256: hashOf(code),
        email,
        expires_at: expiryOf(INVITATION_SECONDS, tokenId),
        token_id: tokenId,
      })
      .returning("expires_at")
      .executeTakeFirstOrThrow();
    // A fragment reaches no server's log.
    const fragment = new URLSearchParams({ invitation: code, ...(email && { email }) });
    return { path: `/sign-up#${fragment}`, expiresAt: expires_at.toISOString() };
  });
}

/** The link that claims the service is for no address, and is not listed. */
export async function listInvitations(db: Database): Promise<OpenInvitation[]> {
  const rows = await db
    .selectFrom("invitations")
    .leftJoin("users", "users.email", "invitations.email")
    .select(["invitations.email", "expires_at", "users.id"])
    .where("invitations.email", "is not", null)
    .where("expires_at", ">", NOW)
    .orderBy("invitations.email")
    .execute();
  return rows.map(({ email, expires_at, id }) => ({
    email: String(email),
    hasAccount: id !== null,
    expiresAt: expires_at.toISOString(),
  }));
}

export async function withdrawInvitation(db: Database, email: string): Promise<void> {
  const { numDeletedRows } = await db
    .deleteFrom("invitations")
    .where("email", "=", email)
    .executeTakeFirstOrThrow();
  await db.deleteFrom("invited_members").where("email", "=", email).execute();
  if (numDeletedRows > 0n) return;
  throw new UnikilnError(
    "not_found",
    `${email} has no open link. If it has been used, disable the account instead.`,
  );
}

/** Throws unless the link can still be used. Gives its address, which is null if it claims the service. */
export async function requireOpen(db: Database, code: string): Promise<string | null> {
  const invitation = await db
    .selectFrom("invitations")
    .select("email")
    .where("code_sha256", "=", hashOf(code))
    .where("expires_at", ">", NOW)
    // A withdrawal does not take turns with a sign-up.
    .$if(db.isTransaction, (row) => row.forUpdate())
    .executeTakeFirst();
  if (invitation && (invitation.email !== null || !(await isClaimed(db)))) return invitation.email;
  throw new UnikilnError(
    "forbidden",
    "This link has been used, has expired or was withdrawn. Sign in, or ask the admin for a new one.",
  );
}

/** Uses the invitation up, and says whether it claims the service. */
export async function redeem(tx: Tx, code: string, email: string): Promise<boolean> {
  const invited = await requireOpen(tx, code);
  if (invited !== null && invited !== email) {
    throw new UnikilnError(
      "forbidden",
      "This link is for another address. Use the one that it was made for.",
    );
  }
  await tx.deleteFrom("invitations").where("code_sha256", "=", hashOf(code)).execute();
  return invited === null;
}
