/** The commands of `unikiln admin` that decide who may use the service. */
import { type Command, InvalidArgumentError } from "commander";
import { invite, listInvitations, withdrawInvitation } from "../api/accounts/invitations.ts";
import { listAccounts, setAccountState } from "../api/accounts/users.ts";
import { operatorToken, removeMember } from "../api/admin.ts";
import { note, print } from "../client/terminal.ts";
import { Email, NewToken } from "../core/accounts.ts";
import { inRunningService } from "../deploy/up/running.ts";
import { unikilnHome } from "../host/paths.ts";

function parseEmail(text: string): string {
  const { data } = Email.safeParse(text);
  if (data) return data;
  throw new InvalidArgumentError("It must be an email address.");
}

function parseDays(text: string): number {
  const { data } = NewToken.shape.days.safeParse(Number(text));
  if (data) return data;
  throw new InvalidArgumentError("It must be a whole number from 1 to 3650.");
}

export function addAccountCommands(admin: Command): void {
  const forAddress = (name: string, description: string): Command =>
    admin
      .command(name)
      .description(description)
      .requiredOption("--email <address>", "whose it is", parseEmail);

  forAddress("token", "print an API token, creating the account if need be")
    .option("--days <n>", "how long it lasts", parseDays, 90)
    .action(async ({ email, days }: { email: string; days: number }) =>
      print(await inRunningService(unikilnHome(), (db) => operatorToken(db, email, days))),
    );

  forAddress("invite", "print a one-time link that creates the account, or resets its password").action(
    async ({ email }: { email: string }) =>
      print(
        await inRunningService(unikilnHome(), async (db, url) => `${url}${(await invite(db, email)).path}`),
      ),
  );

  admin
    .command("invitations")
    .description("list the links that can still be used, and when each expires")
    .action(async () => {
      const invitations = await inRunningService(unikilnHome(), listInvitations);
      if (invitations.length === 0) note("No link is open.");
      for (const { email, hasAccount, expiresAt } of invitations)
        print(`${email}  ${hasAccount ? "sets the password" : "creates the account"}  ${expiresAt}`);
    });

  forAddress("withdraw", "withdraw an address's link").action(async ({ email }: { email: string }) => {
    await inRunningService(unikilnHome(), (db) => withdrawInvitation(db, email));
    note(`The link for ${email} no longer works.`);
  });

  admin
    .command("users")
    .description("list the accounts")
    .action(async () => {
      for (const { email, admin, disabled } of await inRunningService(unikilnHome(), listAccounts))
        print(`${email}  ${admin ? "admin" : "user"}  ${disabled ? "disabled" : "enabled"}`);
    });

  forAddress("disable", "shut an account out, and end its sessions, tokens and link").action(
    async ({ email }: { email: string }) => {
      await inRunningService(unikilnHome(), (db) => setAccountState(db, email, "disabled"));
      note(`${email} is disabled. Its projects and their published runs stay.`);
    },
  );

  forAddress("enable", "let a disabled account sign in again").action(
    async ({ email }: { email: string }) => {
      await inRunningService(unikilnHome(), (db) => setAccountState(db, email, "enabled"));
      note(`${email} is enabled.`);
    },
  );

  forAddress("remove-member", "take an account out of a project")
    .requiredOption("--project <name>", "the project")
    .action(async ({ email, project }: { email: string; project: string }) => {
      await inRunningService(unikilnHome(), (db) => removeMember(db, project.trim().toLowerCase(), email));
      note(`${email} has left ${project}.`);
    });
}
