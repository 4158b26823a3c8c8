/** A project's figures over time. Each result adds a point, for its first target, to one series for each metric. */
import type { Page, ResultSummary } from "../../core/api.ts";
import { BASE_TARGET } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Point, PointQuery, Series } from "../../core/history.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, JobRow, Tx } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { classOf, estimate } from "./figures.ts";
import { toPage } from "./views.ts";

const SERIES_SHOWN = 2000;

export async function recordPoints(tx: Tx, run: JobRow, result: ResultSummary): Promise<void> {
  const [target = ""] = result.targets;
  const { name: program } = await tx
    .selectFrom("runs")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .select("name")
    .where("runs.id", "=", run.id)
    .executeTakeFirstOrThrow();
  const key = { project_id: run.project_id, program, target: storedText(target), ...classOf(result) };

  for (const [position, { name, label, unit, better, samples, comparisons }] of result.metrics.entries()) {
    if (!samples[target]?.length) continue;
    const wording = { label: storedText(label), unit: storedText(unit), better, position };
    const series = await tx
      .insertInto("series")
      .values({ ...key, metric: storedText(name), ...wording })
      .onConflict((conflict) => conflict.constraint("series_key").doUpdateSet(wording))
      .returning("id")
      .executeTakeFirstOrThrow();
    const { estimate: value, low, high } = estimate(samples[target]);
    const [comparison] = comparisons;
    await tx
      .insertInto("points")
      .values({
        series_id: series.id,
        number: run.number,
        run_id: run.id,
        value,
        low,
        high,
        baseline: comparison && storedText(comparison.baseline),
        speedup: comparison?.speedup,
        speedup_low: comparison?.low,
        speedup_high: comparison?.high,
        verdict: comparison?.verdict,
      })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** The most recently measured come first, each with its suite's metrics in order. */
export async function listSeries(db: Database, project: Project): Promise<Series[]> {
  const rows = await db
    .selectFrom("series")
    .selectAll()
    .select((series) =>
      series
        .selectFrom("points")
        .select(({ fn }) => fn.max("number").as("number"))
        .whereRef("series_id", "=", "series.id")
        .as("latest"),
    )
    .where("project_id", "=", project.id)
    .orderBy("latest", (order) => order.desc().nullsLast())
    .orderBy("position")
    .limit(SERIES_SHOWN)
    .execute();
  return rows.map((row) => ({ ...row, suiteVersion: row.suite_version, headline: row.position === 0 }));
}

export async function listPoints(db: Database, project: Project, query: PointQuery): Promise<Page<Point>> {
  const { series, branch, cursor, limit } = query;
  await db
    .selectFrom("series")
    .select("id")
    .where("id", "=", series)
    .where("project_id", "=", project.id)
    .executeTakeFirstOrThrow(
      () => new UnikilnError("not_found", `There is no series ${series}. Check the list.`),
    );
  let points = db
    .selectFrom("points")
    .innerJoin("jobs", "jobs.id", "points.run_id")
    .innerJoin("runs", "runs.id", "points.run_id")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .selectAll("points")
    .select(["created_at", "commit", "branch"])
    .where("series_id", "=", series);
  if (branch) points = points.where("branch", "=", storedText(branch));
  if (cursor) points = points.where("points.number", "<", Number(cursor));
  const rows = await points
    .orderBy("points.number", "desc")
    .limit(limit + 1)
    .execute();

  const numbered = rows.map(({ number, baseline, verdict, commit, branch, value, low, high, ...row }) => {
    const ratios = {
      speedup: Number(row.speedup),
      low: Number(row.speedup_low),
      high: Number(row.speedup_high),
    };
    const comparison = baseline && verdict ? { baseline, ...ratios, verdict } : null;
    const regression = baseline === BASE_TARGET && verdict === "worse";
    const at = row.created_at.toISOString();
    return {
      number,
      item: { run: row.run_id, at, commit, branch, value, low, high, comparison, regression },
    };
  });
  return toPage(numbered, limit);
}
