/** The OpenAPI document, which is generated from the routes' own schemas. */
import swagger from "@fastify/swagger";
import swaggerUi from "@fastify/swagger-ui";
import { createJsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { z } from "zod";
import { API_PREFIX, Build, Failure, NewBuild, NewRun, Problem, Run, Upload } from "../../core/api.ts";
import { Metric, Progress, Result } from "../../core/result.ts";
import type { App } from "../context.ts";
import { openToAnyone } from "./access.ts";

/** Schemas that the document names, so that generated clients share one type for each. */
const NAMED = { Build, Failure, Metric, NewBuild, NewRun, Problem, Progress, Result, Run, Upload };
for (const [id, schema] of Object.entries(NAMED)) z.globalRegistry.add(schema, { id });

const BEARER = { type: "http", scheme: "bearer" } as const;

export async function describeRoutes(app: App, version: string): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: {
        title: "Unikiln",
        version,
        description: "Builds unikernels and benchmarks them against Linux.",
      },
      components: { securitySchemes: { token: BEARER, workerKey: BEARER } },
    },
    transform: createJsonSchemaTransform({ skipList: ["/", "/*"] }),
    transformObject: jsonSchemaTransformObject,
  });
  app.register(async (scope: App) => {
    openToAnyone(scope);
    await scope.register(swaggerUi, {
      routePrefix: `${API_PREFIX}/reference`,
      staticCSP: "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'",
      theme: { title: "API · Unikiln" },
      uiConfig: { layout: "BaseLayout" },
    });
  });
}
