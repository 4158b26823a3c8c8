/** The source of dashboards/*.json. After a change, `npx vitest run grafana --update` writes them. */
import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";
import { chosen, dashboard, graph, table, variable } from "./panels.ts";

/** Each narrows the next. Together they pick figures that may be compared. */
const CHOICES = [
  "project",
  "program",
  "suite",
  "suite_version",
  "target",
  "accelerator",
  "hardware",
  "conditions",
  "metric",
];

const among = (names: string[]): string =>
  ["true", ...names.map((name) => `${name}::text = ${chosen(name)}`)].join(" and ");

function results(): Dashboard {
  const rows = `from grafana.measurements where $__timeFilter(time) and ${among(CHOICES)}`;
  const variables = CHOICES.map((name, index) =>
    variable(
      name,
      `select distinct ${name}::text from grafana.measurements where ${among(CHOICES.slice(0, index))}`,
    ),
  );
  return dashboard("results", "unikiln-results", "now-90d")
    .description(
      "A figure's time is that of its commit. Figures whose accelerator is tcg are emulated, and do not predict those on KVM.",
    )
    .variables(variables)
    .withPanel(
      graph(
        "$metric on $accelerator, with its 95% interval",
        "short",
        `select time, value, low, high ${rows} order by time, sort_key, measured_at`,
      ),
    )
    .withPanel(
      graph(
        "Speed-up over Linux on $accelerator, with its 95% interval",
        "suffix:×",
        `select time, speedup, speedup_low, speedup_high ${rows} and baseline = 'linux' order by time, sort_key, measured_at`,
      ),
    )
    .withPanel(
      table(
        "Runs",
        `select time, commit, branch, measured_at, value, unit, baseline, speedup, verdict, run::text ${rows}
         order by sort_key desc, measured_at desc limit 200`,
      ),
    )
    .withPanel(
      table(
        "Regressions in the project",
        `select time, program, suite, conditions, accelerator, commit, branch, speedup, run::text from grafana.measurements
         where $__timeFilter(time) and ${among(["project"])} and (headline or metric = 'instructions') and regression
         order by time desc limit 200`,
      ),
    )
    .build();
}

function operations(): Dashboard {
  const ended = (series: string, value: string, condition: string): string =>
    `select $__timeGroupAlias(finished_at, $__interval), ${series} as metric, ${value} as value from grafana.jobs
     where $__timeFilter(finished_at) and ${condition} group by 1, 2 order by 1`;
  const percentile = (share: number, column: string): string =>
    `percentile_cont(${share}) within group (order by ${column})`;
  return dashboard("operations", "unikiln-operations", "now-7d")
    .refresh("1m")
    .withPanel(
      graph(
        "Wait in the queue, 95th percentile",
        "s",
        ended("kind", percentile(0.95, "wait_seconds"), "started_at is not null"),
      ),
    )
    .withPanel(
      graph(
        "Build and run time, median",
        "s",
        ended("kind", percentile(0.5, "work_seconds"), "state = 'succeeded'"),
      ),
    )
    .withPanel(graph("Jobs ended", "short", ended("state", "count(*)", "true")))
    .withPanel(graph("Failures", "short", ended("error_code", "count(*)", "state = 'failed'")))
    .withPanel(
      table(
        "Builders and runners",
        "select machine, name, kind, busy, claimed_at from grafana.workers order by 1, 2",
      ),
    )
    .withPanel(
      table(
        "Unfinished jobs",
        `select project, kind, state, count(*) as jobs, min(created_at) as oldest from grafana.jobs
         where finished_at is null group by 1, 2, 3 order by oldest`,
      ),
    )
    .build();
}

export const DASHBOARDS: Record<string, Dashboard> = { results: results(), operations: operations() };
