/** The options of a route: its access, its schemas and its entry in the OpenAPI document. */
import type { FastifySchema } from "fastify";
import { z } from "zod";
import type { Access } from "./access.ts";
import { PROBLEMS } from "./problems.ts";

/** The reply of a route that has nothing to say. */
export const Done = z.object({});

function securityOf(access: Access): FastifySchema["security"] {
  if (access === "anyone") return [];
  return [access === "worker" ? { workerKey: [] } : { token: [] }];
}

export function operationsOf(tag: string) {
  return <const Schema extends FastifySchema & { response: object }>(
    access: Access,
    operationId: string,
    summary: string,
    schema: Schema,
  ) => ({
    config: { access },
    schema: {
      ...schema,
      tags: [tag],
      operationId,
      summary,
      security: securityOf(access),
      "x-access": access,
      response: { ...schema.response, ...PROBLEMS },
    } as Schema,
  });
}
