/** Another site's page can make a browser send a request with its cookie. It may ask to read, since it cannot see the reply. */
import type { FastifyReply, FastifyRequest } from "fastify";
import { UnikilnError } from "../../core/errors.ts";
import type { Settings } from "../context.ts";

/** The service's address as the asker knows it. */
export function originOf(request: FastifyRequest, { publicUrl }: Settings): string {
  return publicUrl ?? `http://${request.headers.host}`;
}

function isCrossSite({ headers }: FastifyRequest, { publicUrl }: Settings): boolean {
  if (headers.origin === undefined)
    return ["cross-site", "same-site"].includes(String(headers["sec-fetch-site"]));
  return ![publicUrl, `http://${headers.host}`, `https://${headers.host}`].includes(headers.origin);
}

export async function guardOrigin(
  request: FastifyRequest,
  reply: FastifyReply,
  settings: Settings,
): Promise<void> {
  reply.header("x-content-type-options", "nosniff").header("x-frame-options", "DENY");
  if (request.url.startsWith("/api/")) reply.header("cache-control", "no-store");
  if (!["GET", "HEAD"].includes(request.method) && isCrossSite(request, settings)) {
    throw new UnikilnError(
      "forbidden",
      "Unikiln refuses changes that another site asks for. Open its own page. Behind a proxy, set UNIKILN_PUBLIC_URL.",
    );
  }
}
