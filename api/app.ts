/** Assembles the app. Listening is apart, in index.ts. */
import Fastify, { type FastifyBaseLogger } from "fastify";
import { serializerCompiler, type ZodTypeProvider } from "fastify-type-provider-zod";
import { API_PREFIX } from "../core/api.ts";
import type { App, Context } from "./context.ts";
import { acceptJson } from "./http/bodies.ts";
import { guardRequest } from "./http/loopback.ts";
import { describeRoutes } from "./http/openapi.ts";
import { pages } from "./http/pages.ts";
import { noSuchRoute, sendProblem } from "./http/problems.ts";
import { validatorCompiler } from "./http/validation.ts";
import { buildRoutes } from "./routes/builds.ts";
import { inputRoutes } from "./routes/inputs.ts";
import { runRoutes } from "./routes/runs.ts";
import { serviceRoutes } from "./routes/service.ts";
import { workerRoutes } from "./routes/worker.ts";

const ROUTES = [inputRoutes, buildRoutes, runRoutes, workerRoutes];

export async function createApp(context: Context, log: FastifyBaseLogger): Promise<App> {
  const app = Fastify({
    loggerInstance: log,
    // Event streams and uploads would hold up a shutdown for as long as they liked.
    forceCloseConnections: true,
    return503OnClosing: false,
    frameworkErrors: sendProblem,
  }).withTypeProvider<ZodTypeProvider>();
  app.setValidatorCompiler(validatorCompiler);
  app.setSerializerCompiler(serializerCompiler);
  app.setErrorHandler(sendProblem);
  app.setNotFoundHandler(noSuchRoute);
  app.addHook("onRequest", guardRequest);
  acceptJson(app);

  await describeRoutes(app, context.version);
  serviceRoutes(app, context);
  for (const routes of ROUTES)
    app.register(async (scope: App) => routes(scope, context), { prefix: API_PREFIX });
  if (context.pagesSocket) pages(app, context.pagesSocket);
  return app;
}
