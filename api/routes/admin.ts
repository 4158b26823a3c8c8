/** The admin decides who may join. That gives no sight of any project. */
import { z } from "zod";
import { Email, Invitation, User } from "../../core/accounts.ts";
import { pageOf } from "../../core/api.ts";
import { invite, usersOf } from "../accounts/users.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { originOf } from "../http/origin.ts";

const operation = operationsOf("admin");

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
    operation("admin", "listUsers", "List the accounts", { response: { 200: pageOf(User) } }),
    async () => ({ items: await usersOf(db).orderBy("email").execute(), next: null }),
  );

  app.post(
    "/admin/invitations",
    operation("admin", "invite", "Make a one-time link that creates an account, or sets its password", {
      body: z.strictObject({ email: Email }),
      response: { 201: Invitation },
    }),
    async (request, reply) => {
      const { path, expiresAt } = await invite(db, request.body.email);
      return reply.code(201).send({ url: `${originOf(request, context)}${path}`, expiresAt });
    },
  );
}
