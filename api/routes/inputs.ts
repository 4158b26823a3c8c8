/** What a build starts from: an upload, or an entry of the catalog. */
import { CatalogEntry, InProject, Name, pageOf, RunLimits, Upload } from "../../core/api.ts";
import type { App, Context } from "../context.ts";
import { acceptFiles, FILE_BODY, receiveFile } from "../http/bodies.ts";
import { operationsOf } from "../http/operations.ts";
import { MIB, requireStorage } from "../limits.ts";
import { listEnrolledHypervisors } from "../store/offers.ts";
import { createUpload } from "../store/uploads.ts";

const operation = operationsOf("inputs");

export function inputRoutes(app: App, { db, blobs, catalog, limits }: Context): void {
  acceptFiles(app);

  app.post(
    "/uploads",
    operation("write", "upload", "Store a file: a program, or an extra file for its image", {
      querystring: InProject.extend({ name: Name.default("program") }),
      ...FILE_BODY,
      response: { 201: Upload },
    }),
    async (request, reply) => {
      const { project, query } = request;
      const upload = await receiveFile(request, blobs, limits.uploadMib * MIB, async (blob) => {
        await requireStorage(db, project, limits, blob.size);
        return db.transaction().execute((tx) => createUpload(tx, project, query.name, blob));
      });
      return reply.code(201).send(upload);
    },
  );

  app.get(
    "/catalog",
    operation("anyone", "listCatalog", "List the standard workloads", {
      response: { 200: pageOf(CatalogEntry) },
    }),
    async () => ({ items: catalog, next: null }),
  );

  app.get(
    "/limits",
    operation("user", "getLimits", "See what a run may ask for, before anything is uploaded", {
      response: { 200: RunLimits },
    }),
    async () => ({ ...limits, hypervisors: await listEnrolledHypervisors(db) }),
  );
}
