/**
 * There are no accounts, so whoever reaches the service may run programs on it. It therefore answers only
 * this machine, and only requests that another site's page did not make a browser send.
 */
import { isIPv4 } from "node:net";
import type { FastifyReply, FastifyRequest } from "fastify";
import { UnikilnError } from "../../core/errors.ts";

function isLoopback(host: string): boolean {
  return (
    ["localhost", "::1", "[::1]"].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith("127."))
  );
}

export function requireLoopback(host: string): void {
  if (isLoopback(host)) return;
  throw new UnikilnError(
    "invalid_config",
    `Unikiln listens on loopback only, not on "${host}": it has no accounts, so anyone who reached it could ` +
      "run programs on this machine. Use 127.0.0.1, and from elsewhere a tunnel: ssh -L PORT:127.0.0.1:PORT MACHINE.",
  );
}

function isCrossSite({ method, headers }: FastifyRequest): boolean {
  if (headers.origin !== undefined) return headers.origin !== `http://${headers.host}`;
  const followsLink = method === "GET" && headers["sec-fetch-dest"] === "document";
  return !followsLink && ["cross-site", "same-site"].includes(String(headers["sec-fetch-site"]));
}

export async function guardRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
  reply.header("x-content-type-options", "nosniff").header("x-frame-options", "DENY");
  // Another site can point its own name at 127.0.0.1, but its requests still carry that name. Any port will do: tunnels differ.
  if (!isLoopback((request.headers.host ?? "").replace(/:\d+$/, ""))) {
    throw new UnikilnError(
      "forbidden",
      "Unikiln answers only to a loopback name. Use 127.0.0.1 or localhost.",
    );
  }
  if (isCrossSite(request)) {
    throw new UnikilnError("forbidden", "Unikiln refuses requests made by another site. Open its own page.");
  }
}
