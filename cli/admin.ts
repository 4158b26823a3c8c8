import { type Command, InvalidArgumentError } from "commander";
import { invite } from "../api/accounts/users.ts";
import { operatorToken } from "../api/admin.ts";
import { Email, NewToken } from "../core/accounts.ts";
import { unikilnHome } from "../host/paths.ts";
import { print } from "./terminal.ts";
import { inRunningService } from "./up/running.ts";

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

export function register(program: Command): void {
  const admin = program.command("admin").description("manage the service that is running on this machine");

  admin
    .command("token")
    .description("print an API token, creating the account if need be")
    .requiredOption("--email <address>", "whose token it is", parseEmail)
    .option("--days <n>", "how long it lasts", parseDays, 90)
    .action(async ({ email, days }: { email: string; days: number }) =>
      print(await inRunningService(unikilnHome(), (db) => operatorToken(db, email, days))),
    );

  admin
    .command("invite")
    .description("print a one-time link that creates the account, or sets its password")
    .requiredOption("--email <address>", "whose link it is", parseEmail)
    .action(async ({ email }: { email: string }) =>
      print(
        await inRunningService(unikilnHome(), async (db, url) => `${url}${(await invite(db, email)).path}`),
      ),
    );
}
