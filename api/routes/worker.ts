/** The routes that workers call. Each checks the key before it reads a body. */
import type { FastifyRequest } from "fastify";
import { z } from "zod";
import { Id, Sha256 } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { MAX_IMAGE_BYTES } from "../../core/image.ts";
import {
  CacheOwners,
  Claim,
  Heartbeat,
  HeartbeatReply,
  NextJob,
  Report,
  WorkerProfile,
} from "../../core/jobs.ts";
import type { App, Context } from "../context.ts";
import type { WorkerRow } from "../database/tables.ts";
import { acceptFiles, FILE_BODY, fileReply, receiveFile, sendFile } from "../http/bodies.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { requireStorage } from "../limits.ts";
import { obsoleteCaches } from "../store/caches.ts";
import { attachImage, claim, finish, holding, type Lease, renew } from "../store/leases.ts";
import { notePlace } from "../store/machines.ts";
import { saveProfile } from "../store/offers.ts";
import { drawJob } from "../store/queue.ts";
import { needsBlob, taskOf } from "../store/tasks.ts";
import { authenticateWorker } from "../store/workers.ts";

const ATTEMPT = "/worker/jobs/:id/attempts/:attempt";
const Attempt = z.object({ id: Id, attempt: z.coerce.number().int().min(1).max(1e9) });
const operation = operationsOf("workers");
/** A result holds the console of every sample. */
const bodyLimit = 64 * 2 ** 20;

const workerOf = (request: FastifyRequest): WorkerRow => request.getDecorator<WorkerRow>("worker");

function leaseOf(request: FastifyRequest & { params: z.infer<typeof Attempt> }): Lease {
  return { worker: workerOf(request), id: request.params.id, attempt: request.params.attempt };
}

function leaseRoutes(app: App, context: Context): void {
  const { db, dispatcher } = context;

  app.put(
    "/worker/profile",
    operation("worker", "putProfile", "Say that the worker is there, and what it can serve", {
      body: WorkerProfile,
      response: { 200: Done },
    }),
    async (request) => {
      await saveProfile(db, workerOf(request), request.body);
      dispatcher.wake();
      return {};
    },
  );

  app.post(
    "/worker/next",
    operation("worker", "nextJob", "Ask which job to claim, in place of listening to Redis", {
      response: { 200: NextJob },
    }),
    async (request) => {
      const worker = workerOf(request);
      await db.transaction().execute((tx) => notePlace(tx, worker, "served"));
      return { kind: worker.kind, id: await drawJob(db, worker) };
    },
  );

  app.post(
    "/worker/obsolete-caches",
    operation("worker", "listObsoleteCaches", "Ask which of a builder's caches hold what has been deleted", {
      body: CacheOwners,
      response: { 200: CacheOwners },
    }),
    async ({ body }) => ({ owners: await obsoleteCaches(db, body.owners) }),
  );

  app.post(
    "/worker/jobs/:id/claim",
    operation("worker", "claimJob", "Take the lease on a queued job", {
      params: z.object({ id: Id }),
      response: { 200: Claim },
    }),
    (request) => claim(context, workerOf(request), request.params.id),
  );

  app.post(
    `${ATTEMPT}/heartbeat`,
    {
      bodyLimit,
      ...operation("worker", "renewLease", "Renew the lease, add to the log and learn of a cancellation", {
        params: Attempt,
        body: Heartbeat,
        response: { 200: HeartbeatReply },
      }),
    },
    (request) => holding(db, leaseOf(request), (tx, job) => renew(tx, job, request.body, context)),
  );

  app.post(
    `${ATTEMPT}/report`,
    {
      bodyLimit,
      ...operation("worker", "reportJob", "Say how the attempt ended, and give up the lease", {
        params: Attempt,
        body: Report,
        response: { 200: Done },
      }),
    },
    async (request) => {
      await holding(db, leaseOf(request), (tx, job) => finish(tx, job, request.body, context.limits));
      dispatcher.wake();
      return {};
    },
  );
}

function fileRoutes(app: App, { db, blobs, limits }: Context): void {
  acceptFiles(app);

  app.get(
    `${ATTEMPT}/files/:sha256`,
    operation("worker", "getJobFile", "Fetch a file that the job names", {
      params: Attempt.extend({ sha256: Sha256 }),
      response: { 200: fileReply("The file") },
    }),
    async (request, reply) => {
      const { sha256 } = request.params;
      if (!needsBlob(await holding(db, leaseOf(request), taskOf), sha256)) {
        throw new UnikilnError("not_found", "The job names no such file.");
      }
      return sendFile(reply, blobs, sha256);
    },
  );

  app.put(
    `${ATTEMPT}/image`,
    operation("worker", "putImage", "Send a build's image", {
      params: Attempt,
      ...FILE_BODY,
      response: { 200: Done },
    }),
    async (request) => {
      const kind = await holding(db, leaseOf(request), async (_tx, job) => job.kind);
      if (kind !== "build") throw new UnikilnError("invalid_request", "Only a build has an image.");
      await receiveFile(request, blobs, MAX_IMAGE_BYTES, (image) =>
        holding(db, leaseOf(request), async (tx, job) => {
          await requireStorage(tx, { id: job.project_id }, limits, image.size);
          await attachImage(tx, job, image);
        }),
      );
      return {};
    },
  );
}

export function workerRoutes(app: App, context: Context): void {
  app.decorateRequest("worker", null);
  app.addHook("onRequest", async (request) => {
    request.setDecorator("worker", await authenticateWorker(context.db, request.headers.authorization));
  });
  leaseRoutes(app, context);
  app.register(async (scope: App) => fileRoutes(scope, context));
}
