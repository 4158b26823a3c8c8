/** What a build starts from: an upload, or an entry of the catalog. */
import { z } from "zod";
import { CatalogEntry, Name, pageOf, Upload } from "../../core/api.ts";
import type { App, Context } from "../context.ts";
import { acceptFiles, FILE_BODY, receiveFile } from "../http/bodies.ts";
import { PROBLEMS } from "../http/problems.ts";
import { createUpload } from "../store/uploads.ts";

export function inputRoutes(app: App, { db, blobs, project, catalog, maxUploadBytes }: Context): void {
  const tags = ["inputs"];
  acceptFiles(app);

  app.post(
    "/uploads",
    {
      schema: {
        tags,
        operationId: "upload",
        summary: "Store a file: a program, or an extra file for its image",
        querystring: z.strictObject({ name: Name.default("program") }),
        ...FILE_BODY,
        response: { 201: Upload, ...PROBLEMS },
      },
    },
    async (request, reply) => {
      const blob = await receiveFile(request, blobs, maxUploadBytes);
      return reply.code(201).send(await createUpload(db, project, request.query.name, blob));
    },
  );

  app.get(
    "/catalog",
    {
      schema: {
        tags,
        operationId: "listCatalog",
        summary: "List the standard workloads",
        response: { 200: pageOf(CatalogEntry), ...PROBLEMS },
      },
    },
    async () => ({ items: catalog, next: null }),
  );
}
