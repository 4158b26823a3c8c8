/** Published runs, for anyone with the link. Each field is copied by name, so that a new one stays private. */
import { z } from "zod";
import { type Publication, type Run, Slug } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { SharedRun } from "../../core/publishing.ts";
import { SharedSettings } from "../../core/settings/index.ts";
import { shareResult } from "../../core/shared-result.ts";
import type { App, Context } from "../context.ts";
import { fileReply, rawReply, sendImage } from "../http/bodies.ts";
import { csvReply, sampleRows, sendCsv } from "../http/csv.ts";
import { operationsOf } from "../http/operations.ts";
import { findPublished } from "../store/publications.ts";
import { getRun } from "../store/runs.ts";
import { sendLog } from "./logs.ts";

const operation = operationsOf("published");
const params = z.object({ slug: Slug });

function withheld(what: string): UnikilnError {
  return new UnikilnError("not_found", `This run's ${what} is not published. Ask its owner.`);
}

function shared({ build, base, settings, result, finishedAt }: Run, publication: Publication): SharedRun {
  if (!result || !finishedAt) throw withheld("result");
  return {
    slug: publication.slug,
    title: publication.title,
    project: build.project,
    commit: build.revision.commit ?? null,
    base: base && { commit: base.revision.commit ?? null },
    measuredAt: finishedAt,
    result: shareResult(result, publication),
    settings: publication.showSettings ? SharedSettings.parse({ ...build.settings, ...settings }) : null,
    hasLog: publication.showLog,
    image: publication.showImage ? build.image : null,
  };
}

export function sharedRoutes(app: App, context: Context): void {
  const { db, blobs } = context;

  async function read(slug: string): Promise<{ run: Run; view: SharedRun }> {
    const { project, runId, publication } = await findPublished(db, slug);
    const run = await getRun(db, project, runId);
    return { run, view: shared(run, publication) };
  }

  app.get(
    "/shared/:slug",
    operation("anyone", "getSharedRun", "Read a published run, with its samples and versions", {
      params,
      response: { 200: SharedRun },
    }),
    async ({ params }) => (await read(params.slug)).view,
  );

  app.get(
    "/shared/:slug/samples.csv",
    operation("anyone", "exportSharedSamples", "Export its samples", {
      params,
      response: { 200: csvReply("One row for each value") },
    }),
    async ({ params }, reply) => {
      const { title, result } = (await read(params.slug)).view;
      return sendCsv(reply, "samples", sampleRows(title, result));
    },
  );

  app.get(
    "/shared/:slug/log",
    operation("anyone", "getSharedLog", "Read its log, if that was published", {
      params,
      response: { 200: rawReply("text/plain", "The log") },
    }),
    async ({ params }, reply) => {
      const { run, view } = await read(params.slug);
      if (!view.hasLog) throw withheld("log");
      return sendLog(reply, context, run);
    },
  );

  app.get(
    "/shared/:slug/image",
    operation("anyone", "getSharedImage", "Download its image, if that was published", {
      params,
      response: { 200: fileReply("The image") },
    }),
    async ({ params }, reply) => {
      const { title, image } = (await read(params.slug)).view;
      if (!image) throw withheld("image");
      return sendImage(reply, blobs, title, image);
    },
  );
}
