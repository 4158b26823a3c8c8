/** Limits on how often a client may ask. Each API process counts for itself, so they hold while Redis is down. */
import { isIP } from "node:net";
import rateLimit, { normalizeIP } from "@fastify/rate-limit";
import type { FastifyReply, FastifyRequest } from "fastify";
import { UnikilnError } from "../../core/errors.ts";
import type { App, Settings } from "../context.ts";

const MINUTE_MS = 60_000;

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route takes a password, so it has far lower limits. */
    takesPassword?: boolean;
  }
}

/** An IPv6 client counts as its /64. Some proxies add the client's port, which changes with each connection. */
function addressOf(request: FastifyRequest): string {
  const candidates = [request.ip, request.ip?.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1")];
  return normalizeIP(candidates.find((text) => isIP(text ?? "")) ?? request.socket.remoteAddress ?? "");
}

/** The body has been validated by now, so its address is in lower case. Only a change of password has none. */
function accountOf(request: FastifyRequest): string {
  return (request.body as { email?: string }).email ?? request.caller.user.email;
}

interface Limit {
  perMinute: number;
  keyOf(request: FastifyRequest): string;
  /** Begins the refusal. */
  excess(perMinute: number): string;
}

/**
 * A try must pass each in turn, and one that is refused does not count against the later ones. So someone who guesses
 * at one account holds up nobody else at the same address, nor that account's owner at another. The last needs no
 * address, and so holds even behind a proxy that passes on what a client says its address is.
 */
const PASSWORD_LIMITS: Limit[] = [
  {
    perMinute: 20,
    keyOf: (request) => `${addressOf(request)} ${accountOf(request)}`,
    excess: (most) => `This address has made over ${most} tries on this account`,
  },
  { perMinute: 100, keyOf: addressOf, excess: (most) => `This address has made over ${most} tries` },
  { perMinute: 100, keyOf: accountOf, excess: (most) => `This account has had over ${most} tries` },
];

type Guard = (request: FastifyRequest, reply: FastifyReply) => Promise<void>;

function guardOf(app: App, { perMinute, keyOf, excess }: Limit): Guard {
  const countOf = app.createRateLimit({ max: perMinute, timeWindow: MINUTE_MS, keyGenerator: keyOf });
  return async (request, reply) => {
    const count = await countOf(request);
    if (count.isAllowed || !count.isExceeded) return;
    reply.header("retry-after", count.ttlInSeconds);
    throw new UnikilnError(
      "rate_limited",
      `${excess(perMinute)} in a minute. Try again in ${count.ttlInSeconds} s.`,
    );
  };
}

/** Tells the operator, once, of what looks like a proxy that is not trusted. */
function watchForProxy(app: App): void {
  let hasWarned = false;
  app.addHook("onRequest", async ({ headers, ip, socket, log }) => {
    const forwarded = headers["x-forwarded-for"];
    if (hasWarned || !forwarded || ip !== socket.remoteAddress || String(forwarded).endsWith(ip)) return;
    hasWarned = true;
    log.warn(
      `${ip} sent X-Forwarded-For, and is not trusted. If it is your proxy, add it to UNIKILN_TRUSTED_PROXIES, or all its users will share one address's limits.`,
    );
  });
}

export async function limitRates(app: App, { limits }: Settings): Promise<void> {
  await app.register(rateLimit, { global: false });
  watchForProxy(app);

  const guardRequests = guardOf(app, {
    perMinute: limits.requestsPerMinute,
    keyOf: addressOf,
    excess: (most) => `This address has made over ${most} requests`,
  });
  app.addHook("onRequest", async (request, reply) => {
    const { config, url } = request.routeOptions;
    if (config.access !== "worker" && url?.startsWith("/api/")) await guardRequests(request, reply);
  });

  const passwordGuards = PASSWORD_LIMITS.map((limit) => guardOf(app, limit));
  app.addHook("preHandler", async (request, reply) => {
    if (request.routeOptions.config.takesPassword)
      for (const guard of passwordGuards) await guard(request, reply);
  });
}
