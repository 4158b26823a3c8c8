/** Accounts, and the one-time links that make them. Changes take turns, under a lock on the service's one row. */
import { hashPassword } from "better-auth/crypto";
import type { SignUp, User } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Database, Tx } from "../database/tables.ts";
import { hashOf, newCredential } from "./keys.ts";
import { giveFirstProject } from "./projects.ts";

const INVITATION_SECONDS = 7 * 24 * 3600;

export const usersOf = (db: Database) => db.selectFrom("users").select(["users.id", "email", "admin"]);

export async function isSignUpOpen(db: Database): Promise<boolean> {
  return (await db.selectFrom("service").selectAll().executeTakeFirstOrThrow()).sign_up_open;
}

/** Whether an admin can sign in. */
export async function isClaimed(db: Database): Promise<boolean> {
  const admins = usersOf(db).innerJoin("logins", "logins.userId", "users.id").where("admin", "=", true);
  return (await admins.executeTakeFirst()) !== undefined;
}

function inTurn<Value>(db: Database, change: (tx: Tx) => Promise<Value>): Promise<Value> {
  return db.transaction().execute(async (tx) => {
    await tx.selectFrom("service").selectAll().forUpdate().execute();
    return change(tx);
  });
}

async function findOrAdd(tx: Tx, email: string): Promise<User> {
  const known = await usersOf(tx).where("email", "=", email).executeTakeFirst();
  if (known) return known;
  const isFirst = !(await usersOf(tx).limit(1).executeTakeFirst());
  const user = await tx
    .insertInto("users")
    .values({ name: email, email, admin: isFirst })
    .returning(["id", "email", "admin"])
    .executeTakeFirstOrThrow();
  await giveFirstProject(tx, user);
  return user;
}

/** A new account has no password. The first is the admin. */
export function ensureUser(db: Database, email: string): Promise<User> {
  return inTurn(db, (tx) => findOrAdd(tx, email));
}

/** The path of a link that sets the address's password, or with no address, claims the service. It replaces any before it. */
export function invite(db: Database, email: string | null): Promise<{ path: string; expiresAt: string }> {
  return inTurn(db, async (tx) => {
    await tx.deleteFrom("invitations").where("email", "is not distinct from", email).execute();
    const code = newCredential("uki");
    const { expires_at } = await tx
      .insertInto("invitations")
      .values({ code_sha256: hashOf(code), email, expires_at: secondsFromNow(INVITATION_SECONDS) })
      .returning("expires_at")
      .executeTakeFirstOrThrow();
    // A fragment reaches no server's log.
    const fragment = new URLSearchParams({ invitation: code, ...(email && { email }) });
    return { path: `/sign-up#${fragment}`, expiresAt: expires_at.toISOString() };
  });
}

/** Uses the invitation up, and says whether it claims the service. */
async function redeem(tx: Tx, code: string, email: string): Promise<boolean> {
  const invitation = await tx
    .deleteFrom("invitations")
    .where("code_sha256", "=", hashOf(code))
    .where("expires_at", ">", NOW)
    .returning("email")
    .executeTakeFirst();
  if (!invitation || (invitation.email === null && (await isClaimed(tx)))) {
    throw new UnikilnError(
      "forbidden",
      "This link has been used, has expired or was replaced. Sign in, or ask the admin for a new one.",
    );
  }
  if (invitation.email !== null && invitation.email !== email) {
    throw new UnikilnError(
      "forbidden",
      "This link is for another address. Use the one that it was made for.",
    );
  }
  return invitation.email === null;
}

async function requireWelcome(tx: Tx, email: string): Promise<void> {
  if (!(await isSignUpOpen(tx))) {
    const remedy = (await isClaimed(tx))
      ? "Ask the admin for an invitation."
      : "Open the link that `unikiln up` printed.";
    throw new UnikilnError("forbidden", `Sign-up is closed. ${remedy}`);
  }
  if (await usersOf(tx).where("email", "=", email).executeTakeFirst()) {
    throw new UnikilnError("conflict", "That address has an account. Sign in, or ask the admin for a link.");
  }
}

/** With an invitation, an account that exists gets the new password and loses its sessions. */
export async function signUp(db: Database, { email, password, invitation }: SignUp): Promise<void> {
  const hash = await hashPassword(password);
  await inTurn(db, async (tx) => {
    if (invitation === undefined) await requireWelcome(tx, email);
    const claims = invitation !== undefined && (await redeem(tx, invitation, email));
    const { id } = await findOrAdd(tx, email);
    if (claims) await tx.updateTable("users").set({ admin: true }).where("id", "=", id).execute();
    await tx.deleteFrom("sessions").where("userId", "=", id).execute();
    await tx
      .insertInto("logins")
      .values({ userId: id, accountId: id, providerId: "credential", password: hash })
      .onConflict((login) => login.columns(["providerId", "accountId"]).doUpdateSet({ password: hash }))
      .execute();
  });
}
