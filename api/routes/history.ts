/** A project's figures over time, and its place in the queue. */
import { Queue } from "../../core/accounts.ts";
import { InProject, pageOf } from "../../core/api.ts";
import { Point, PointQuery, Series } from "../../core/history.ts";
import type { App, Context } from "../context.ts";
import { csvReply, sendCsv } from "../http/csv.ts";
import { operationsOf } from "../http/operations.ts";
import { listPoints, listSeries } from "../store/history.ts";
import { readQueue } from "../store/queue.ts";

const operation = operationsOf("history");

const POINT_COLUMNS = ["at", "run", "commit", "branch", "value", "low", "high"] as const;
const COMPARISON_COLUMNS = ["baseline", "speedup", "low", "high", "verdict"] as const;

export function historyRoutes(app: App, { db }: Context): void {
  app.get(
    "/series",
    operation("read", "listSeries", "List what has been measured: each metric of each program", {
      querystring: InProject,
      response: { 200: pageOf(Series) },
    }),
    async ({ project }) => ({ items: await listSeries(db, project), next: null }),
  );

  app.get(
    "/points",
    operation("read", "listPoints", "List a series' points, newest first", {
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
      const rows = (await listPoints(db, project, query)).items.map((point) => [
        ...POINT_COLUMNS.map((column) => point[column]),
        ...COMPARISON_COLUMNS.map((column) => point.comparison?.[column]),
      ]);
      const heading = [...POINT_COLUMNS, "baseline", "speedup", "speedup_low", "speedup_high", "verdict"];
      return sendCsv(reply, "history", [heading, ...rows]);
    },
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
