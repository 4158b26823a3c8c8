/** Limits on how often one address may ask. Each API process counts for itself, so they hold while Redis is down. */
import rateLimit from "@fastify/rate-limit";
import { UnikilnError } from "../../core/errors.ts";
import type { App, Settings } from "../context.ts";

const MINUTE_MS = 60_000;
const PASSWORD_TRIES_PER_MINUTE = 20;

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route takes a password, so it has a far lower limit. */
    takesPassword?: boolean;
  }
}

export async function limitRates(app: App, { limits }: Settings): Promise<void> {
  await app.register(rateLimit, { global: false });
  const requests = app.createRateLimit({ max: limits.requestsPerMinute, timeWindow: MINUTE_MS });
  const passwords = app.createRateLimit({ max: PASSWORD_TRIES_PER_MINUTE, timeWindow: MINUTE_MS });

  app.addHook("onRequest", async (request, reply) => {
    const { access, takesPassword } = request.routeOptions.config;
    if (access === "worker" || !request.routeOptions.url?.startsWith("/api/")) return;
    const count = await (takesPassword ? passwords : requests)(request);
    if (count.isAllowed || !count.isExceeded) return;
    reply.header("retry-after", count.ttlInSeconds);
    throw new UnikilnError(
      "rate_limited",
      `This address has made over ${count.max} ${takesPassword ? "tries" : "requests"} in a minute. Try again in ${count.ttlInSeconds} s.`,
    );
  });
}
