/** A project's figures over time. Each result adds a point, for its first target, to one series for each metric. */
import { sql } from "kysely";
import type { Page, ResultSummary, Run } from "../../core/api.ts";
import { BASE_TARGET } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Point, PointQuery, Series } from "../../core/history.ts";
import type { Metric } from "../../core/result.ts";
import { hasUnexpectedDifference, isSound } from "../../core/soundness.ts";
import type { Project } from "../accounts/projects.ts";
import type { Database, JobRow, Tx } from "../database/tables.ts";
import { type StoredJson, storedJson, storedText } from "../database/text.ts";
import { ancestorsOf } from "./commits.ts";
import { isRealBase } from "./conditions.ts";
import { classOf, estimate } from "./figures.ts";
import { toPage } from "./views.ts";

const SERIES_SHOWN = 2000;

async function hasRealBase(tx: Tx, job: JobRow, { build, base }: Run): Promise<boolean> {
  if (!base) return false;
  // A build that repeats another was first submitted before it was made.
  const { submittedTogether } = await tx
    .selectFrom("runs")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .innerJoin("jobs", "jobs.id", "builds.id")
    .select(sql<boolean>`made_build and submitted_at >= created_at`.as("submittedTogether"))
    .where("runs.id", "=", job.id)
    .executeTakeFirstOrThrow();
  const precedes = async (older?: string, newer?: string): Promise<boolean> =>
    older !== undefined &&
    newer !== undefined &&
    (await ancestorsOf(tx, job.project_id, [newer])).includes(older);
  const [own, other] = [build.revision.commit, base.revision.commit];
  if (await precedes(other, own)) return isRealBase(build, base, { submittedTogether, ancestor: "base" });
  const ancestor = (await precedes(own, other)) ? "build" : undefined;
  return isRealBase(build, base, { submittedTogether, ancestor });
}

/** Figures that do not show what the build can do are left out. */
export async function recordPoints(tx: Tx, job: JobRow, run: Run, result: ResultSummary): Promise<void> {
  if (hasUnexpectedDifference(result)) return;
  const [target = ""] = result.targets;
  const key = {
    project_id: job.project_id,
    program: run.build.name,
    target: storedText(target),
    conditions: sql<StoredJson>`shortened(${storedJson(run.conditions ?? {})})`,
    ...classOf(result),
  };
  const isLoss = ({ comparisons: [first] }: Metric): boolean =>
    first?.baseline === BASE_TARGET && first.verdict === "worse";
  const lossesCount = result.metrics.some(isLoss) && (await hasRealBase(tx, job, run));

  for (const [position, metric] of result.metrics.entries()) {
    const { name, label, unit, better, samples, comparisons } = metric;
    const regression = lossesCount && isLoss(metric);
    if (!samples[target]?.length || !(isSound(metric, target) || regression)) continue;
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
        number: job.number,
        run_id: run.id,
        value,
        low,
        high,
        baseline: comparison && storedText(comparison.baseline),
        speedup: comparison?.speedup,
        speedup_low: comparison?.low,
        speedup_high: comparison?.high,
        bound: comparison?.bound,
        verdict: comparison?.verdict,
        regression,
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

/** The newest commit comes first, and within a commit the newest build, and then its latest run. */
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
  const all = db
    .selectFrom("points")
    .innerJoin("runs", "runs.id", "points.run_id")
    .innerJoin("build_order", "build_order.id", "runs.build_id")
    .where("series_id", "=", series);
  let points = all
    .innerJoin("jobs", "jobs.id", "points.run_id")
    .innerJoin("builds", "builds.id", "runs.build_id")
    .leftJoin("builds as base", "base.id", "runs.base_id")
    .selectAll("points")
    .select(["created_at", "builds.commit", "builds.branch", "builds.pull_request"])
    .select(["base.name as base_name", "base.commit as base_commit"]);
  if (branch) points = points.where("builds.branch", "=", storedText(branch));
  if (cursor) {
    const last = await all
      .select(["sort_key", "points.number"])
      .where("points.number", "=", Number(cursor))
      .executeTakeFirstOrThrow(
        () =>
          new UnikilnError(
            "invalid_request",
            "The cursor's run is not in this series. Start from the first page.",
          ),
      );
    points = points.where(sql<boolean>`(sort_key, points.number) < (${last.sort_key}, ${last.number})`);
  }
  const rows = await points
    .orderBy("sort_key", "desc")
    .orderBy("points.number", "desc")
    .limit(limit + 1)
    .execute();

  const numbered = rows.map(
    ({ number, baseline, verdict, commit, branch, value, low, high, regression, ...row }) => {
      const ratios = {
        speedup: Number(row.speedup),
        low: Number(row.speedup_low),
        high: Number(row.speedup_high),
        bound: row.bound ?? undefined,
      };
      const comparison = baseline && verdict ? { baseline, ...ratios, verdict } : null;
      const base = row.base_name === null ? null : { name: row.base_name, commit: row.base_commit };
      const run = {
        run: row.run_id,
        at: row.created_at.toISOString(),
        commit,
        branch,
        pullRequest: row.pull_request,
      };
      return { number, item: { ...run, value, low, high, comparison, base, regression } };
    },
  );
  return toPage(numbered, limit);
}
