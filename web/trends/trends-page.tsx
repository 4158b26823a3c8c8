"use client";

import Link from "next/link";
import { type ReactNode, useState } from "react";
import useSWR from "swr";
import { describeConditions, type Series } from "../../core/history.ts";
import { metricLabel, targetLabel } from "../../core/summary.ts";
import { client } from "../lib/client.ts";
import { describeMachine } from "../lib/figures.tsx";
import { Fields, Input, Select } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Trend } from "./trend.tsx";

function subjectOf(series: Series): string {
  const { program, suite, suiteVersion, target } = series;
  return `${program}: ${suite} suite, version ${suiteVersion}, ${describeConditions(series.conditions)}, ${targetLabel(target)}, ${describeMachine(series)}`;
}

function Chooser({ all }: { all: [Series, ...Series[]] }): ReactNode {
  const [subject, setSubject] = useState(subjectOf(all[0]));
  const [metric, setMetric] = useState<string>();
  const [branch, setBranch] = useState("");
  const metrics = all.filter((it) => subjectOf(it) === subject);
  const series = metrics.find((it) => it.metric === metric) ?? metrics[0] ?? all[0];
  return (
    <>
      <Select
        label="Program"
        value={subject}
        onChange={(event) => setSubject(event.target.value)}
        options={[...new Set(all.map(subjectOf))].map((it) => [it, it])}
      />
      <Fields>
        <Select
          label="Metric"
          value={series.metric}
          onChange={(event) => setMetric(event.target.value)}
          options={metrics.map((it) => [it.metric, metricLabel(it)])}
        />
        <Input
          label="Branch"
          placeholder="All"
          required={false}
          value={branch}
          onChange={(event) => setBranch(event.target.value)}
        />
      </Fields>
      <Trend key={series.id} series={series} branch={branch.trim() || undefined} />
    </>
  );
}

export function TrendsPage(): ReactNode {
  const series = useSWR("series", () => client.history.listSeries());
  return (
    <div className="stack">
      <h1>Trends</h1>
      <Fetched what="the metrics" from={series}>
        {([first, ...rest]) =>
          first ? (
            <Chooser all={[first, ...rest]} />
          ) : (
            <Empty>
              Nothing has been measured yet. <Link href="/">Start a run</Link>, or{" "}
              <Link href="/project">submit each commit from CI</Link>.
            </Empty>
          )
        }
      </Fetched>
    </div>
  );
}
