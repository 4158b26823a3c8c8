import { z } from "zod";
import { API_PREFIX, Id, NewRun, pageOf, Run, RunQuery } from "../../core/api.ts";
import { Result } from "../../core/result.ts";
import type { App, Context } from "../context.ts";
import { PROBLEMS } from "../http/problems.ts";
import { cancelRun, createRun, getResult, getRun, listRuns } from "../store/runs.ts";
import { logRoutes } from "./logs.ts";

export function runRoutes(app: App, context: Context): void {
  const { db, dispatcher, project, catalog } = context;
  const tags = ["runs"];
  const params = z.object({ id: Id });

  app.post(
    "/runs",
    {
      schema: {
        tags,
        operationId: "createRun",
        summary: "Benchmark a build, or make a build and then benchmark it",
        body: NewRun,
        response: { 201: Run, ...PROBLEMS },
      },
    },
    async (request, reply) => {
      const run = await db
        .transaction()
        .execute(async (tx) => getRun(tx, project, await createRun(tx, project, catalog, request.body)));
      dispatcher.wake();
      return reply.code(201).header("location", `${API_PREFIX}/runs/${run.id}`).send(run);
    },
  );

  app.get(
    "/runs",
    {
      schema: {
        tags,
        operationId: "listRuns",
        summary: "List runs, newest first",
        querystring: RunQuery,
        response: { 200: pageOf(Run), ...PROBLEMS },
      },
    },
    (request) => listRuns(db, project, request.query),
  );

  app.get(
    "/runs/:id",
    {
      schema: {
        tags,
        operationId: "getRun",
        summary: "Read a run",
        params,
        response: { 200: Run, ...PROBLEMS },
      },
    },
    (request) => getRun(db, project, request.params.id),
  );

  app.post(
    "/runs/:id/cancel",
    {
      schema: {
        tags,
        operationId: "cancelRun",
        summary: "Cancel a run, and a build that was made for it alone",
        params,
        response: { 200: Run, ...PROBLEMS },
      },
    },
    async (request) => {
      await cancelRun(db, project, request.params.id);
      return getRun(db, project, request.params.id);
    },
  );

  app.get(
    "/runs/:id/result",
    {
      schema: {
        tags,
        operationId: "getResult",
        summary: "Read the result, with the evidence behind each sample",
        params,
        response: { 200: Result, ...PROBLEMS },
      },
    },
    (request) => getResult(db, project, request.params.id),
  );

  logRoutes(app, context, "run", (id) => getRun(db, project, id));
}
