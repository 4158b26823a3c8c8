/** Turns what Zod finds wrong with a request into a sentence that names each field. */
import type { FastifySchemaCompiler } from "fastify";
import type { z } from "zod";
import { UnikilnError } from "../../core/errors.ts";

const MAX_FAULTS_SHOWN = 5;

function describe(issue: z.core.$ZodIssue, parent: PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === "invalid_key") return issue.issues.flatMap((inner) => describe(inner, path));
  if (issue.code === "invalid_union") {
    // Where the value has the outline of just one alternative, that one's faults say the most.
    const misfit = ({ code, path }: z.core.$ZodIssue): boolean =>
      code === "invalid_type" && path.length === 0;
    const [near, ...others] = issue.errors.filter((faults) => !faults.some(misfit));
    if (near && others.length === 0) return near.flatMap((inner) => describe(inner, path));
  }
  return [path.length > 0 ? `${path.join(".")}: ${issue.message}` : issue.message];
}

export const validatorCompiler: FastifySchemaCompiler<z.ZodType> =
  ({ schema, httpPart }) =>
  (data) => {
    const result = schema.safeParse(data);
    if (result.success) return { value: result.data };
    const part = { params: "path", querystring: "query" }[httpPart ?? ""] ?? httpPart;
    const faults = result.error.issues.flatMap((issue) => describe(issue, [])).slice(0, MAX_FAULTS_SHOWN);
    return {
      error: new UnikilnError("invalid_request", `Correct the request's ${part}. ${faults.join("; ")}.`),
    };
  };
