import { z } from "zod";
import {
  API_PREFIX,
  Build,
  BuildQuery,
  hasEnded,
  Id,
  imageFileName,
  NewBuild,
  pageOf,
} from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { App, Context } from "../context.ts";
import { fileReply, sendFile } from "../http/bodies.ts";
import { PROBLEMS } from "../http/problems.ts";
import { cancelBuild, createBuild, getBuild, listBuilds } from "../store/builds.ts";
import { logRoutes } from "./logs.ts";

export function buildRoutes(app: App, context: Context): void {
  const { db, blobs, dispatcher, project, catalog } = context;
  const tags = ["builds"];
  const params = z.object({ id: Id });

  app.post(
    "/builds",
    {
      schema: {
        tags,
        operationId: "createBuild",
        summary: "Queue a build",
        body: NewBuild,
        response: { 201: Build, ...PROBLEMS },
      },
    },
    async (request, reply) => {
      const build = await db
        .transaction()
        .execute(async (tx) => getBuild(tx, project, await createBuild(tx, project, catalog, request.body)));
      dispatcher.wake();
      return reply.code(201).header("location", `${API_PREFIX}/builds/${build.id}`).send(build);
    },
  );

  app.get(
    "/builds",
    {
      schema: {
        tags,
        operationId: "listBuilds",
        summary: "List builds, newest first",
        querystring: BuildQuery,
        response: { 200: pageOf(Build), ...PROBLEMS },
      },
    },
    (request) => listBuilds(db, project, request.query),
  );

  app.get(
    "/builds/:id",
    {
      schema: {
        tags,
        operationId: "getBuild",
        summary: "Read a build",
        params,
        response: { 200: Build, ...PROBLEMS },
      },
    },
    (request) => getBuild(db, project, request.params.id),
  );

  app.post(
    "/builds/:id/cancel",
    {
      schema: {
        tags,
        operationId: "cancelBuild",
        summary: "Cancel a build, and the runs that wait for it",
        params,
        response: { 200: Build, ...PROBLEMS },
      },
    },
    async (request) => {
      await cancelBuild(db, project, request.params.id);
      return getBuild(db, project, request.params.id);
    },
  );

  app.get(
    "/builds/:id/image",
    {
      schema: {
        tags,
        operationId: "getImage",
        summary: "Download the bootable image",
        params,
        response: { 200: fileReply("The image"), ...PROBLEMS },
      },
    },
    async (request, reply) => {
      const build = await getBuild(db, project, request.params.id);
      const { image, state, error } = build;
      if (!image) {
        const advice =
          error?.message ?? (hasEnded(state) ? "Make a new build." : "Ask again once it has ended.");
        throw new UnikilnError("conflict", `This build has no image: its state is ${state}. ${advice}`);
      }
      reply.header("content-length", image.size);
      reply.header("content-disposition", `attachment; filename="${imageFileName(build)}"`);
      return sendFile(reply, blobs, image.sha256);
    },
  );

  logRoutes(app, context, "build", (id) => getBuild(db, project, id));
}
