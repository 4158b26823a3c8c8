/** Every error leaves as `application/problem+json` with a stable code. An unexpected one's details stay in the log. */
import { STATUS_CODES } from "node:http";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { API_PREFIX, Problem } from "../../core/api.ts";
import { ERROR_STATUS, UnikilnError } from "../../core/errors.ts";
import { isOutage } from "../database/connect.ts";

const MEDIA_TYPE = "application/problem+json";

/** For a route's `response`. */
export const PROBLEMS = {
  default: { description: "A refusal or a failure", content: { [MEDIA_TYPE]: { schema: Problem } } },
};

function classify(error: Error): UnikilnError {
  if (error instanceof UnikilnError) return error;
  const { code, statusCode = 500 } = error as FastifyError;
  if (code === "ENOSPC" || code === "EDQUOT" || code === "53100") {
    return new UnikilnError("out_of_space", "The service's disk is full. Free some space, then try again.");
  }
  if (statusCode === 413) {
    return new UnikilnError("too_large", `The request is too large. Send files to ${API_PREFIX}/uploads.`);
  }
  if (statusCode < 500)
    return new UnikilnError("invalid_request", `The request is malformed: ${error.message}.`);
  if (isOutage(error)) {
    return new UnikilnError("unavailable", "The service cannot reach its database. Try again in a moment.");
  }
  return new UnikilnError("internal", "The service failed unexpectedly. The API's log has the cause.");
}

export function sendProblem(error: Error, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message } = classify(error);
  const status = ERROR_STATUS[code];
  if (status >= 500 && !request.raw.readableAborted) request.log.error({ err: error }, "a request failed");
  const problem: Problem = { title: STATUS_CODES[status] ?? "Error", status, code, detail: message };
  for (const header of ["content-disposition", "content-length"]) reply.removeHeader(header);
  if (code === "unauthorized") reply.header("www-authenticate", "Bearer");
  reply.code(status).type(MEDIA_TYPE).send(JSON.stringify(problem));
}

export function noSuchRoute(request: FastifyRequest): never {
  throw new UnikilnError(
    "not_found",
    `There is no route ${request.method} ${request.url.split("?")[0]}. ${API_PREFIX}/openapi.json lists them all.`,
  );
}
