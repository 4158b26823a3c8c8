/** Passes page requests on to Next.js. Nothing under /api goes there, and no request body. */
import proxy from "@fastify/http-proxy";
import { UnikilnError } from "../../core/errors.ts";
import type { App } from "../context.ts";
import { openToAnyone } from "./access.ts";
import { noSuchRoute } from "./problems.ts";

export function pages(app: App, address: string): void {
  app.register(async (scope: App) => servePages(scope, address));
}

/** A page holds no data: it asks the API for that, as its reader. */
function servePages(app: App, address: string): void {
  openToAnyone(app);
  app.register(proxy, {
    ...(address.startsWith("/")
      ? { upstream: "http://localhost", undici: { socketPath: address } }
      : { upstream: address }),
    httpMethods: ["GET", "HEAD"],
    preHandler: async (request) => {
      if (/^\/api([/?]|$)/.test(request.url)) noSuchRoute(request);
    },
    replyOptions: {
      rewriteRequestHeaders: (request, headers) => ({ ...headers, host: request.headers.host }),
      onError: (reply, { error }) => {
        const message = "The pages are not being served. Try again in a moment, or see their log.";
        reply.send(new UnikilnError("unavailable", message, { cause: error }));
      },
    },
  });
}
