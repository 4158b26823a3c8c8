/** Accounts. Changes to them take turns, under a lock on the service's one row. */
import type { Account, User } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { NOW } from "../database/connect.ts";
import type { Database, Tx } from "../database/tables.ts";
import { giveFirstProject } from "./projects.ts";

export const usersOf = (db: Database) => db.selectFrom("users").select(["users.id", "email", "admin"]);

export const enabledUsers = (db: Database) => usersOf(db).where("disabled_at", "is", null);

const accountsOf = (db: Database) =>
  usersOf(db).select(({ eb }) => eb("disabled_at", "is not", null).$castTo<boolean>().as("disabled"));

export function listAccounts(db: Database): Promise<Account[]> {
  return accountsOf(db).orderBy("email").execute();
}

/** Undefined if the address has no account. Throws if it has one that is disabled. */
export async function findEnabled(db: Database, email: string): Promise<User | undefined> {
  const account = await accountsOf(db).where("email", "=", email).executeTakeFirst();
  if (!account?.disabled) return account;
  throw new UnikilnError("conflict", `The account ${email} is disabled. The admin must enable it first.`);
}

export async function isSignUpOpen(db: Database): Promise<boolean> {
  return (await db.selectFrom("service").selectAll().executeTakeFirstOrThrow()).sign_up_open;
}

/** Whether an admin can sign in. */
export async function isClaimed(db: Database): Promise<boolean> {
  const admins = usersOf(db).innerJoin("logins", "logins.userId", "users.id").where("admin", "=", true);
  return (await admins.executeTakeFirst()) !== undefined;
}

export function inTurn<Value>(db: Database, change: (tx: Tx) => Promise<Value>): Promise<Value> {
  return db.transaction().execute(async (tx) => {
    await tx.selectFrom("service").selectAll().forUpdate().execute();
    return change(tx);
  });
}

export async function findOrAdd(tx: Tx, email: string): Promise<User> {
  const known = await findEnabled(tx, email);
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

/** Ends the account's sessions, its tokens and any link that would set its password. */
export async function endAccess(tx: Tx, { id, email }: User): Promise<void> {
  await tx.deleteFrom("sessions").where("userId", "=", id).execute();
  await tx.deleteFrom("tokens").where("user_id", "=", id).execute();
  await tx.deleteFrom("invitations").where("email", "=", email).execute();
}

/** A disabled account keeps its password and its projects. Enabling it brings back none of its sessions or tokens. */
export function setAccountState(db: Database, email: string, state: "enabled" | "disabled"): Promise<void> {
  return inTurn(db, async (tx) => {
    const user = await tx
      .updateTable("users")
      .set({ disabled_at: state === "disabled" ? NOW : null })
      .where("email", "=", email)
      .returning(["id", "email", "admin"])
      .executeTakeFirst();
    if (!user) throw new UnikilnError("not_found", `${email} has no account. Check the list of accounts.`);
    if (state === "enabled") return;
    if (user.admin && !(await enabledUsers(tx).where("admin", "=", true).executeTakeFirst())) {
      throw new UnikilnError(
        "conflict",
        `${email} is the only admin, and cannot be disabled. To end its sessions and tokens, reset its password.`,
      );
    }
    await endAccess(tx, user);
  });
}
