/** Prometheus metrics. They are totals, and name no project and no user. */
import { collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { App, Context } from "../context.ts";
import { rawReply } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";
import { listWorkers } from "../store/queue.ts";

const ofProcess = new Registry();
collectDefaultMetrics({ register: ofProcess });

export function metricRoutes(app: App, { db }: Context): void {
  const registry = new Registry();
  const registers = [registry];

  const requests = new Histogram({
    name: "unikiln_request_seconds",
    help: "How long the API took to answer.",
    labelNames: ["operation", "status"],
    buckets: [0.01, 0.05, 0.2, 1, 5],
    registers,
  });
  app.addHook("onResponse", async (request, reply) => {
    const operation = request.routeOptions.schema?.operationId ?? "other";
    requests.observe({ operation, status: reply.statusCode }, reply.elapsedTime / 1000);
  });

  new Gauge({
    name: "unikiln_jobs",
    help: "Stored builds and runs.",
    labelNames: ["kind", "state"],
    registers,
    async collect() {
      const rows = await db
        .selectFrom("jobs")
        .select(({ fn }) => ["kind", "state", fn.countAll<number>().as("count")])
        .groupBy(["kind", "state"])
        .execute();
      this.reset();
      for (const { count, ...labels } of rows) this.set(labels, count);
    },
  });

  new Gauge({
    name: "unikiln_worker_busy",
    help: "1 while the worker holds a job.",
    labelNames: ["machine", "name"],
    registers,
    async collect() {
      const workers = await listWorkers(db);
      this.reset();
      for (const { machine, name, busy } of workers) this.set({ machine, name }, Number(busy));
    },
  });

  const all = Registry.merge([ofProcess, registry]);
  app.get(
    "/metrics",
    operationsOf("service")("user", "getMetrics", "Read the metrics, for Prometheus", {
      response: { 200: rawReply("text/plain", "The text exposition format") },
    }),
    async (_request, reply) => reply.type(all.contentType).send(await all.metrics()),
  );
}
