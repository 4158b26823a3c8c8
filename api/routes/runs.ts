import { z } from "zod";
import { API_PREFIX, Id, InProject, NewRun, pageOf, Run, RunQuery } from "../../core/api.ts";
import { Result } from "../../core/result.ts";
import type { App, Context } from "../context.ts";
import { csvReply, sampleRows, sendCsv } from "../http/csv.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { lockQueue, requireStorage, requireWithinQueue } from "../limits.ts";
import { collectBlobs, deleteJob } from "../store/deletion.ts";
import { cancelRun, createRun, createRunOnce, getResult, getRun, listRuns } from "../store/runs.ts";
import { logRoutes } from "./logs.ts";
import { publicationRoutes } from "./publication.ts";

const operation = operationsOf("runs");
const params = z.object({ id: Id });
const IdempotencyKey = z.string().regex(/^[ -~]{1,255}$/, "must be up to 255 characters of ASCII");

export function runRoutes(app: App, context: Context): void {
  const { db, blobs, dispatcher, limits } = context;

  app.post(
    "/runs",
    operation("write", "createRun", "Benchmark a build, or make a build and then benchmark it", {
      description:
        "A repeat of an `Idempotency-Key` gets the earlier run, whatever its body, unless that failed or was cancelled.",
      querystring: InProject,
      headers: z.looseObject({ "idempotency-key": IdempotencyKey.optional() }),
      body: NewRun,
      response: { 200: Run, 201: Run },
    }),
    async ({ project, caller, headers, body }, reply) => {
      // A base is built again, so it adds an image too.
      if (typeof body.build !== "string" || body.base) await requireStorage(db, project, limits);
      const { run, isNew } = await db.transaction().execute(async (tx) => {
        await lockQueue(tx, project);
        const create = (): Promise<string> => createRun(tx, { project, caller }, context, body);
        const { id, isNew } = await createRunOnce(tx, project, headers["idempotency-key"], create);
        if (isNew) await requireWithinQueue(tx, project, limits);
        return { run: await getRun(tx, project, id), isNew };
      });
      dispatcher.wake();
      return reply
        .code(isNew ? 201 : 200)
        .header("location", `${API_PREFIX}/runs/${run.id}`)
        .send(run);
    },
  );

  app.get(
    "/runs",
    operation("read", "listRuns", "List runs, newest first", {
      querystring: RunQuery,
      response: { 200: pageOf(Run) },
    }),
    ({ project, query }) => listRuns(db, project, query),
  );

  app.get(
    "/runs/:id",
    operation("read", "getRun", "Read a run", { params, response: { 200: Run } }),
    ({ project, params }) => getRun(db, project, params.id),
  );

  app.post(
    "/runs/:id/cancel",
    operation("write", "cancelRun", "Cancel a run, and a build that was made for it alone", {
      params,
      response: { 200: Run },
    }),
    async ({ project, params }) => {
      await cancelRun(db, project, params.id);
      return getRun(db, project, params.id);
    },
  );

  app.delete(
    "/runs/:id",
    operation("write", "deleteRun", "Delete a run, with the build and the files that were for it alone", {
      params,
      response: { 200: Done },
    }),
    async ({ project, params }) => {
      await deleteJob(db, project, "run", params.id);
      await collectBlobs(db, blobs);
      return {};
    },
  );

  app.get(
    "/runs/:id/result",
    operation("read", "getResult", "Read the result, with the evidence behind each sample", {
      params,
      response: { 200: Result },
    }),
    ({ project, params }) => getResult(db, project, params.id),
  );

  app.get(
    "/runs/:id/samples.csv",
    operation("read", "exportSamples", "Export every sample", {
      params,
      response: { 200: csvReply("One row for each value") },
    }),
    async ({ project, params: { id } }, reply) => {
      const { build } = await getRun(db, project, id);
      return sendCsv(reply, `run-${id}`, sampleRows(build.name, await getResult(db, project, id)));
    },
  );

  publicationRoutes(app, context);
  logRoutes(app, context, "run", (project, id) => getRun(db, project, id));
}
