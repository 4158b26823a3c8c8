import dynamic from "next/dynamic";
import Link from "next/link";
import type { ReactNode } from "react";
import useSWR from "swr";
import type { Point, Series } from "../../core/history.ts";
import {
  describeAccelerator,
  describeBuild,
  formatValue,
  metricLabel,
  targetLabel,
} from "../../core/summary.ts";
import { listFirst, useKeptScroll, useShown } from "../lib/address.ts";
import { client } from "../lib/client.ts";
import { describeRevision, Ratio } from "../lib/figures.tsx";
import { Badge } from "../ui/badge.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

const TrendChart = dynamic(() => import("./trend-chart.tsx"), { ssr: false });

const POINTS_AT_ONCE = 100;
const POINTS_EXPORTED = 1000;

function Points({ series: { unit }, points }: { series: Series; points: Point[] }): ReactNode {
  useKeptScroll();
  return (
    <Table
      label="Runs, the newest commit first"
      rows={points}
      keyOf={({ run }) => run}
      columns={[
        [
          "Run",
          ({ run, at }) => (
            <Link href={`/runs/${run}`} prefetch={false}>
              <Time at={at} />
            </Link>
          ),
        ],
        ["Commit", (point) => <span className="wrap">{describeRevision(point) || "–"}</span>],
        ["Value", ({ value }) => formatValue(value, unit)],
        [
          "95% interval",
          ({ low, high }) => (low < high ? `${formatValue(low, unit)} to ${formatValue(high, unit)}` : "–"),
        ],
        [
          "Speed-up",
          ({ comparison, base }) =>
            comparison ? (
              <>
                <Ratio of={comparison} />
                <div className="wrap">
                  over{" "}
                  {base
                    ? describeBuild({ name: base.name, revision: { commit: base.commit ?? undefined } })
                    : targetLabel(comparison.baseline)}
                </div>
              </>
            ) : (
              "–"
            ),
        ],
        [
          "Verdict",
          ({ comparison, regression }) =>
            comparison ? <Badge of={regression ? "regression" : comparison.verdict} /> : "–",
        ],
      ]}
    />
  );
}

function describe(series: Series, points: Point[]): string {
  // A commit that was measured twice has still regressed only once.
  const regressions = new Set(
    points.filter(({ regression }) => regression).map(({ commit, run }) => commit ?? run),
  ).size;
  // A pull request is only a proposal.
  const newest = points.find(({ pullRequest }) => pullRequest === null) ?? points[0];
  const place = newest && describeRevision(newest) ? ` (${describeRevision(newest)})` : "";
  const latest = `${metricLabel(series)} is now ${formatValue(newest?.value ?? 0, series.unit)}${place}`;
  const runs = points.length === 1 ? "its one run" : `its last ${points.length} runs`;
  return `${latest}, with ${regressions || "no"} regression${regressions === 1 ? "" : "s"} in ${runs}`;
}

export function Trend({ series, branch }: { series: Series; branch: string | undefined }): ReactNode {
  const query = { series: series.id, branch };
  const [count, showMore] = useShown(POINTS_AT_ONCE);
  const points = useSWR(
    ["points", query, count],
    () => listFirst(count, (page) => client.history.listPoints({ ...query, ...page })),
    {
      keepPreviousData: true,
    },
  );
  return (
    <Fetched what="the history" from={points}>
      {({ items, next }) =>
        items.length === 0 ? (
          <Empty>That branch has no such runs. Check its name, or clear it.</Empty>
        ) : (
          <section className="card stack">
            <div className="row apart">
              <h2>{describe(series, items)}</h2>
              <div className="row">
                {next && (
                  <button type="button" className="button compact" onClick={showMore}>
                    Show older runs
                  </button>
                )}
                {(["csv", "json"] as const).map((format) => (
                  <a
                    key={format}
                    className="button compact"
                    href={client.history.pointsUrl({ ...query, limit: POINTS_EXPORTED }, format)}
                    download={`history.${format}`}
                  >
                    Download {format.toUpperCase()}
                  </a>
                ))}
              </div>
            </div>
            <div
              style={{ position: "relative", height: "17rem" }}
              role="img"
              aria-label={`${metricLabel(series)} for each run, the oldest commit first`}
            >
              <TrendChart series={series} points={items} />
            </div>
            <p className="muted small">
              Click a point to open its run. {series.better === "higher" ? "Higher" : "Lower"} is better. A
              machine drifts between runs, so only a run that was paired with an earlier build of this program
              is marked as a regression (▼). {describeAccelerator(series.accelerator)}
            </p>
            <Points series={series} points={items} />
          </section>
        )
      }
    </Fetched>
  );
}
