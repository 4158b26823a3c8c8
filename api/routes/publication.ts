/** Publishing a run, and withdrawing it. shared.ts has what strangers then see. */
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Id, Publication } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { PublicationChange } from "../../core/publishing.ts";
import type { App, Context } from "../context.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { lockQueue } from "../limits.ts";
import { lockJob } from "../store/jobs.ts";
import { publish, unpublish } from "../store/publications.ts";
import { getRun } from "../store/runs.ts";

const operation = operationsOf("runs");
const params = z.object({ id: Id });

function requireUnchanged(current: Publication | null, lastRead: Publication | null): void {
  if (isDeepStrictEqual(current, lastRead)) return;
  const change = !current
    ? "withdrawn this run"
    : lastRead
      ? "changed what this run shows"
      : "published this run";
  throw new UnikilnError(
    "conflict",
    `Someone has ${change} since you read it, so nothing was changed. Check it as it is now, then choose again.`,
  );
}

export function publicationRoutes(app: App, { db }: Context): void {
  app.put(
    "/runs/:id/publication",
    operation("write", "publishRun", "Publish a run, or change what it shows", {
      description: "With `replaces`, it answers 409 unless the run's `publication` is still exactly that.",
      params,
      body: PublicationChange,
      response: { 200: Publication },
    }),
    ({ project, params: { id }, body: { replaces, ...choices } }) =>
      db.transaction().execute(async (tx) => {
        // Retention takes the same lock, so it cannot delete a run that is being published.
        await lockQueue(tx, project);
        const job = await lockJob(tx, project, "run", id);
        const run = await getRun(tx, project, id);
        if (replaces !== undefined) requireUnchanged(run.publication, replaces);
        return publish(tx, job, run, choices);
      }),
  );

  app.delete(
    "/runs/:id/publication",
    operation("write", "unpublishRun", "Make a run private again, and end its link for good", {
      params,
      response: { 200: Done },
    }),
    async ({ project, params }) => {
      await db
        .transaction()
        .execute(async (tx) => unpublish(tx, await lockJob(tx, project, "run", params.id)));
      return {};
    },
  );
}
