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
const EXAMPLES: Record<string, { examples: object[] }> = {
  NewBuild: { examples: [{ input: { catalog: "hello" } }] },
  NewRun: { examples: [{ build: { input: { catalog: "hello" } }, settings: { suite: "run" } }] },
};
for (const [id, schema] of Object.entries(NAMED)) z.globalRegistry.add(schema, { id, ...EXAMPLES[id] });

const BEARER = { type: "http", scheme: "bearer" } as const;

type Paths = Record<string, Record<string, { requestBody?: { required?: boolean; content: object } }>>;

/** A file may be empty, which over HTTP is the same as no body. The generator calls every body required. */
function allowEmptyFiles<Document extends { paths?: unknown }>(document: Document): Document {
  for (const { requestBody } of Object.values(document.paths as Paths).flatMap((path) =>
    Object.values(path),
  )) {
    if (requestBody && "application/octet-stream" in requestBody.content) requestBody.required = false;
  }
  return document;
}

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
    transformObject: (document) => allowEmptyFiles(jsonSchemaTransformObject(document)),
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
