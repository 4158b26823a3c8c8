/** The routes about the service itself. */
import { readFile } from "node:fs/promises";
import { sql } from "kysely";
import { z } from "zod";
import { API_PREFIX } from "../../core/api.ts";
import { configJsonSchema } from "../../core/config-schema.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { App, Context } from "../context.ts";
import { rawReply } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";

const operation = operationsOf("service");

export function serviceRoutes(
  app: App,
  { db, dispatcher, version, isStarting, submitBundle }: Context,
): void {
  app.get(
    "/healthz",
    operation(
      "anyone",
      "checkHealth",
      "Check that the service has started, and that PostgreSQL and Redis answer",
      {
        response: { 200: z.object({ status: z.literal("ok"), version: z.string() }) },
      },
    ),
    async () => {
      if (isStarting?.())
        throw new UnikilnError("unavailable", "The service is still starting. Try again in a moment.");
      await sql`select 1`.execute(db);
      await dispatcher.ping().catch((cause: unknown) => {
        throw new UnikilnError("unavailable", "Redis does not answer. Jobs wait until it is back.", {
          cause,
        });
      });
      return { status: "ok" as const, version };
    },
  );

  app.get(
    `${API_PREFIX}/unikiln.schema.json`,
    operation("anyone", "getConfigSchema", "The JSON Schema of unikiln.yaml", {
      response: { 200: z.record(z.string(), z.unknown()) },
    }),
    async () => configJsonSchema(),
  );

  app.get(
    `${API_PREFIX}/unikiln-submit.mjs`,
    operation("anyone", "getSubmitBundle", "Download `unikiln submit` as one file that needs only Node", {
      response: { 200: rawReply("text/javascript", "The command, in this service's version") },
    }),
    async (_request, reply) =>
      reply
        .type("text/javascript; charset=utf-8")
        .header("content-disposition", 'attachment; filename="unikiln-submit.mjs"')
        .send(await readFile(submitBundle)),
  );

  app.get(
    `${API_PREFIX}/openapi.json`,
    operation("anyone", "getOpenApi", "This document", {
      response: { 200: z.record(z.string(), z.unknown()) },
    }),
    async () => ({ ...app.swagger() }),
  );
}
