/** The admin decides who may join. That gives no sight of any project. */
import { z } from "zod";
import { Account, Email, Invitation, OpenInvitation } from "../../core/accounts.ts";
import { pageOf } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { invite, listInvitations, withdrawInvitation } from "../accounts/invitations.ts";
import { listAccounts, setAccountState } from "../accounts/users.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { originOf } from "../http/origin.ts";

const operation = operationsOf("admin");
const params = z.object({ email: Email });

export function adminRoutes(app: App, context: Context): void {
  const { db } = context;

  app.put(
    "/admin/sign-up",
    operation("admin", "setSignUp", "Open or close sign-up", {
      body: z.strictObject({ open: z.boolean() }),
      response: { 200: Done },
    }),
    async ({ body }) => {
      await db.updateTable("service").set({ sign_up_open: body.open }).execute();
      return {};
    },
  );

  app.get(
    "/admin/users",
    operation("admin", "listUsers", "List the accounts", { response: { 200: pageOf(Account) } }),
    async () => ({ items: await listAccounts(db), next: null }),
  );

  app.put(
    "/admin/users/:email/disabled",
    operation(
      "admin",
      "setDisabled",
      "Disable an account, which ends its sessions, tokens and link, or enable it",
      {
        params,
        body: z.strictObject({ disabled: z.boolean() }),
        response: { 200: Done },
      },
    ),
    async ({ caller, params: { email }, body: { disabled } }) => {
      if (disabled && email === caller.user.email)
        throw new UnikilnError("conflict", "You cannot disable your own account.");
      await setAccountState(db, email, disabled ? "disabled" : "enabled");
      return {};
    },
  );

  app.get(
    "/admin/invitations",
    operation("admin", "listInvitations", "List the links that can still be used", {
      response: { 200: pageOf(OpenInvitation) },
    }),
    async () => ({ items: await listInvitations(db), next: null }),
  );

  app.delete(
    "/admin/invitations/:email",
    operation("admin", "withdrawInvitation", "Withdraw an address's link", {
      params,
      response: { 200: Done },
    }),
    ({ params }) => withdrawInvitation(db, params.email).then(() => ({})),
  );

  app.post(
    "/admin/invitations",
    operation("admin", "invite", "Make a one-time link that creates an account, or sets its password", {
      body: z.strictObject({ email: Email }),
      response: { 201: Invitation },
    }),
    async (request, reply) => {
      const { path, expiresAt } = await invite(db, request.body.email, request.caller.tokenId);
      return reply.code(201).send({ url: `${originOf(request, context)}${path}`, expiresAt });
    },
  );
}
