/** The OpenAPI document, which is generated from the routes' own schemas. */
import swagger from "@fastify/swagger";
import { createJsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { z } from "zod";
import { Build, Failure, NewBuild, NewRun, Problem, Run, Upload } from "../../core/api.ts";
import { Metric, Progress, Result } from "../../core/result.ts";
import type { App } from "../context.ts";

/** Schemas that the document names, so that generated clients share one type for each. */
const NAMED = { Build, Failure, Metric, NewBuild, NewRun, Problem, Progress, Result, Run, Upload };
for (const [id, schema] of Object.entries(NAMED)) z.globalRegistry.add(schema, { id });

export async function describeRoutes(app: App, version: string): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: {
        title: "Unikiln",
        version,
        description: "Builds unikernels and benchmarks them against Linux.",
      },
      components: { securitySchemes: { workerKey: { type: "http", scheme: "bearer" } } },
    },
    transform: createJsonSchemaTransform({ skipList: ["/", "/*"] }),
    transformObject: jsonSchemaTransformObject,
  });
}
