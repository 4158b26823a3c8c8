/** A project's figures over time, the bases of its builds, and its place in the queue. */
import { Queue } from "../../core/accounts.ts";
import { InProject, pageOf } from "../../core/api.ts";
import { BaseQuery, FoundBase, Point, PointQuery, Series } from "../../core/history.ts";
import type { App, Context } from "../context.ts";
import { csvReply, sendCsv } from "../http/csv.ts";
import { operationsOf } from "../http/operations.ts";
import { findBase } from "../store/bases.ts";
import { listPoints, listSeries } from "../store/history.ts";
import { readQueue } from "../store/queue.ts";

const operation = operationsOf("history");

/** A bound has one end, and no estimate. Scripts read the columns by position, so a new one goes last. */
const COLUMNS: Record<string, (point: Point) => string | number | null | undefined> = {
  at: ({ at }) => at,
  run: ({ run }) => run,
  commit: ({ commit }) => commit,
  branch: ({ branch }) => branch,
  value: ({ value }) => value,
  low: ({ low }) => low,
  high: ({ high }) => high,
  baseline: ({ comparison }) => comparison?.baseline,
  speedup: ({ comparison }) => (comparison?.bound ? null : comparison?.speedup),
  speedup_low: ({ comparison }) => (comparison?.bound === "upper" ? null : comparison?.low),
  speedup_high: ({ comparison }) => (comparison?.bound === "lower" ? null : comparison?.high),
  verdict: ({ comparison }) => comparison?.verdict,
  base_name: ({ base }) => base?.name,
  base_commit: ({ base }) => base?.commit,
  regression: ({ regression }) => String(regression),
};

export function historyRoutes(app: App, context: Context): void {
  const { db } = context;

  app.get(
    "/series",
    operation(
      "read",
      "listSeries",
      "List what has been measured: each metric of each program, under each set of conditions",
      {
        querystring: InProject,
        response: { 200: pageOf(Series) },
      },
    ),
    async ({ project }) => ({ items: await listSeries(db, project), next: null }),
  );

  app.get(
    "/points",
    operation("read", "listPoints", "List a series' points, the newest commit first", {
      querystring: PointQuery,
      response: { 200: pageOf(Point) },
    }),
    ({ project, query }) => listPoints(db, project, query),
  );

  app.get(
    "/points.csv",
    operation("read", "exportPoints", "Export a series' points", {
      querystring: PointQuery,
      response: { 200: csvReply("One row for each run") },
    }),
    async ({ project, query }, reply) => {
      const { items } = await listPoints(db, project, query);
      const rows = items.map((point) => Object.values(COLUMNS).map((cell) => cell(point)));
      return sendCsv(reply, "history", [Object.keys(COLUMNS), ...rows]);
    },
  );

  app.post(
    "/bases",
    // It tells whether secret variables are the same, so a reader could test guesses with it.
    operation("write", "findBase", "Find the nearest ancestor's build, to compare a new build with", {
      querystring: InProject,
      body: BaseQuery,
      response: { 200: FoundBase },
    }),
    ({ project, body }) => findBase(context, project, body),
  );

  app.get(
    "/queue",
    operation("read", "getQueue", "See the backlog, the workers and the project's unfinished jobs", {
      querystring: InProject,
      response: { 200: Queue },
    }),
    ({ project }) => readQueue(db, project),
  );
}
