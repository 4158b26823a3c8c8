import { z } from "zod";
import {
  API_PREFIX,
  Build,
  BuildQuery,
  Id,
  InProject,
  imageFileName,
  NewBuild,
  pageOf,
} from "../../core/api.ts";
import { Inspection, inspect } from "../../core/inspection.ts";
import { SBOM_TYPE } from "../../core/sbom.ts";
import type { App, Context } from "../context.ts";
import { fileReply, rawReply, sendImage } from "../http/bodies.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { lockQueue, requireStorage, requireWithinQueue } from "../limits.ts";
import { cancelBuild, createBuild, getBuild, listBuilds, requireImage } from "../store/builds.ts";
import { collectBlobs, deleteJob } from "../store/deletion.ts";
import { getSbom } from "../store/sboms.ts";
import { readDockerfile } from "../store/uploads.ts";
import { logRoutes } from "./logs.ts";

const operation = operationsOf("builds");
const params = z.object({ id: Id });

export function buildRoutes(app: App, context: Context): void {
  const { db, blobs, dispatcher, limits } = context;

  app.post(
    "/builds",
    operation("write", "createBuild", "Queue a build", {
      querystring: InProject,
      body: NewBuild,
      response: { 201: Build },
    }),
    async ({ project, caller, body }, reply) => {
      await requireStorage(db, project, limits);
      const build = await db.transaction().execute(async (tx) => {
        await lockQueue(tx, project);
        const id = await createBuild(tx, { project, caller }, context, body);
        await requireWithinQueue(tx, project, limits);
        return getBuild(tx, project, id);
      });
      dispatcher.wake();
      return reply.code(201).header("location", `${API_PREFIX}/builds/${build.id}`).send(build);
    },
  );

  app.get(
    "/builds",
    operation("read", "listBuilds", "List builds, newest first", {
      querystring: BuildQuery,
      response: { 200: pageOf(Build) },
    }),
    ({ project, query }) => listBuilds(db, project, query),
  );

  app.get(
    "/builds/:id",
    operation("read", "getBuild", "Read a build", { params, response: { 200: Build } }),
    ({ project, params }) => getBuild(db, project, params.id),
  );

  app.post(
    "/builds/:id/cancel",
    operation("write", "cancelBuild", "Cancel a build, and the runs that wait for it", {
      params,
      response: { 200: Build },
    }),
    async ({ project, params }) => {
      await cancelBuild(db, project, params.id);
      return getBuild(db, project, params.id);
    },
  );

  app.delete(
    "/builds/:id",
    operation("write", "deleteBuild", "Delete a build, its runs, and the files that nothing else uses", {
      params,
      response: { 200: Done },
    }),
    async ({ project, params }) => {
      await deleteJob(db, project, "build", params.id);
      await collectBlobs(db, blobs);
      return {};
    },
  );

  app.get(
    "/builds/:id/image",
    operation("read", "getImage", "Download the bootable image", {
      params,
      response: { 200: fileReply("The image") },
    }),
    async ({ project, params }, reply) => {
      const build = await getBuild(db, project, params.id);
      return sendImage(reply, blobs, build.name, requireImage(build));
    },
  );

  app.get(
    "/builds/:id/inspection",
    operation("read", "inspectBuild", "Read the image's settings, its kernel and what takes its space", {
      params,
      response: { 200: Inspection },
    }),
    async ({ project, params }) => {
      const build = await getBuild(db, project, params.id);
      const image = requireImage(build);
      const known = { sha256: image.sha256, bytes: image.size, contents: build.details?.contents ?? [] };
      return inspect(blobs.readerOf(image), known);
    },
  );

  app.get(
    "/builds/:id/sbom",
    operation("read", "getSbom", "Download the image's software bill of materials", {
      params,
      response: { 200: rawReply(SBOM_TYPE, "A CycloneDX document") },
    }),
    async ({ project, params }, reply) => {
      const build = await getBuild(db, project, params.id);
      requireImage(build);
      const document = await getSbom(db, build);
      const name = imageFileName(build).replace(/img$/, "cdx.json");
      reply.type(SBOM_TYPE).header("content-disposition", `attachment; filename="${name}"`);
      return reply.send(Buffer.from(document));
    },
  );

  app.get(
    "/builds/:id/dockerfile",
    // Like any upload, it is not for viewers.
    operation("write", "getDockerfile", "Read the input, if that is a Dockerfile by itself", {
      params,
      response: { 200: z.object({ text: z.string().nullable() }) },
    }),
    async ({ project, params }) => {
      const { input } = await getBuild(db, project, params.id);
      return { text: "upload" in input ? await readDockerfile(context, input.upload) : null };
    },
  );

  logRoutes(app, context, "build", (project, id) => getBuild(db, project, id));
}
