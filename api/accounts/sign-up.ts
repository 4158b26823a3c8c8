/** Setting an account's password: at open sign-up, or by a one-time link. */
import { hashPassword } from "better-auth/crypto";
import type { SignUp } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Database, Tx } from "../database/tables.ts";
import { redeem } from "./invitations.ts";
import { joinAsInvited } from "./projects.ts";
import { endAccess, findOrAdd, inTurn, isClaimed, isSignUpOpen, usersOf } from "./users.ts";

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

/**
 * If anyone could sign in to the account before, this is a reset, and leaves the new password as the only way in.
 * An account that `unikiln admin token` made keeps its tokens when it gets its first password.
 */
export async function signUp(db: Database, { email, password, invitation }: SignUp): Promise<void> {
  const hash = await hashPassword(password);
  await inTurn(db, async (tx) => {
    if (invitation === undefined) await requireWelcome(tx, email);
    const claims = invitation !== undefined && (await redeem(tx, invitation, email));
    const user = await findOrAdd(tx, email);
    const { id } = user;
    // Open sign-up verifies no address, so only the admin's link shows that this is who was meant.
    if (invitation !== undefined) await joinAsInvited(tx, user);
    if (claims) await tx.updateTable("users").set({ admin: true }).where("id", "=", id).execute();
    const former = await tx.deleteFrom("logins").where("userId", "=", id).executeTakeFirstOrThrow();
    if (former.numDeletedRows > 0n) await endAccess(tx, user);
    // A link may be left from before the address had a password.
    else await tx.deleteFrom("invitations").where("email", "=", email).execute();
    await tx
      .insertInto("logins")
      .values({ userId: id, accountId: id, providerId: "credential", password: hash })
      .execute();
  });
}
