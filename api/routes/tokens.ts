import { z } from "zod";
import { IssuedToken, NewToken, Token } from "../../core/accounts.ts";
import { Id, pageOf } from "../../core/api.ts";
import { projectNamed } from "../accounts/projects.ts";
import { issueToken, listTokens, revokeToken } from "../accounts/tokens.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";

const operation = operationsOf("account");

export function tokenRoutes(app: App, { db }: Context): void {
  app.get(
    "/tokens",
    operation("account", "listTokens", "List your tokens", { response: { 200: pageOf(Token) } }),
    async ({ caller }) => ({ items: await listTokens(db, caller.user), next: null }),
  );

  app.post(
    "/tokens",
    operation("account", "createToken", "Make a token, which is shown only this once", {
      description: "One that a token makes expires no later than that token, and is revoked with it.",
      body: NewToken,
      response: { 201: IssuedToken },
    }),
    async ({ caller, body: { name, scope, project, days } }, reply) => {
      const only = project === undefined ? undefined : await projectNamed(db, caller, project);
      const token = await issueToken(db, { ...caller, scope, projectId: only?.id ?? null }, name, days);
      return reply.code(201).send(token);
    },
  );

  app.delete(
    "/tokens/:id",
    operation("account", "revokeToken", "Revoke a token, and those that it made", {
      params: z.object({ id: Id }),
      response: { 200: Done },
    }),
    async ({ caller, params }) => {
      await revokeToken(db, caller.user, params.id);
      return {};
    },
  );
}
