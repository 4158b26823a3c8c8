/** Assembles the app. Listening is apart, in index.ts. */
import Fastify, { type FastifyBaseLogger } from "fastify";
import { serializerCompiler, type ZodTypeProvider } from "fastify-type-provider-zod";
import { API_PREFIX } from "../core/api.ts";
import type { App, Context } from "./context.ts";
import { guardRoutes } from "./http/access.ts";
import { acceptJson } from "./http/bodies.ts";
import { describeRoutes } from "./http/openapi.ts";
import { guardOrigin } from "./http/origin.ts";
import { pages } from "./http/pages.ts";
import { noSuchRoute, sendProblem } from "./http/problems.ts";
import { limitRates } from "./http/rates.ts";
import { validatorCompiler } from "./http/validation.ts";
import { accountRoutes } from "./routes/account.ts";
import { adminRoutes } from "./routes/admin.ts";
import { boardRoutes } from "./routes/boards.ts";
import { buildRoutes } from "./routes/builds.ts";
import { historyRoutes } from "./routes/history.ts";
import { hypervisorRoutes } from "./routes/hypervisors.ts";
import { inputRoutes } from "./routes/inputs.ts";
import { metricRoutes } from "./routes/metrics.ts";
import { projectRoutes } from "./routes/projects.ts";
import { runRoutes } from "./routes/runs.ts";
import { serviceRoutes } from "./routes/service.ts";
import { sharedRoutes } from "./routes/shared.ts";
import { tokenRoutes } from "./routes/tokens.ts";
import { workerRoutes } from "./routes/worker.ts";

const ROUTES = [
  accountRoutes,
  tokenRoutes,
  projectRoutes,
  inputRoutes,
  buildRoutes,
  hypervisorRoutes,
  runRoutes,
  historyRoutes,
  sharedRoutes,
  boardRoutes,
  adminRoutes,
  workerRoutes,
];

export async function createApp(context: Context, log: FastifyBaseLogger): Promise<App> {
  const app = Fastify({
    loggerInstance: log,
    // Event streams and uploads would hold up a shutdown for as long as they liked.
    forceCloseConnections: true,
    return503OnClosing: false,
    trustProxy: context.trustedProxies ?? (context.publicUrl ? "loopback" : false),
    ...(context.tls && { https: context.tls }),
    // An email address may stand in a path.
    routerOptions: { maxParamLength: 1000 },
    frameworkErrors: sendProblem,
  }).withTypeProvider<ZodTypeProvider>();
  app.setValidatorCompiler(validatorCompiler);
  app.setSerializerCompiler(serializerCompiler);
  app.setErrorHandler(sendProblem);
  app.setNotFoundHandler(noSuchRoute);
  app.addHook("onRequest", (request, reply) => guardOrigin(request, reply, context));
  await limitRates(app, context);
  guardRoutes(app, context);
  acceptJson(app);

  await describeRoutes(app, context.version);
  serviceRoutes(app, context);
  metricRoutes(app, context);
  for (const routes of ROUTES)
    app.register(async (scope: App) => routes(scope, context), { prefix: API_PREFIX });
  if (context.pages) pages(app, context.pages);
  return app;
}
