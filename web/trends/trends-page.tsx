"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import { describeConditions, type Series } from "../../core/history.ts";
import { metricLabel, targetLabel } from "../../core/summary.ts";
import { ForMembers, useProjectData } from "../account/session.tsx";
import { useProjectChoices } from "../lib/address.ts";
import { client } from "../lib/client.ts";
import { describeMachine } from "../lib/figures.tsx";
import { Fields, Select } from "../ui/form.tsx";
import { Caution, Empty, Fetched } from "../ui/states.tsx";
import { TypedChoice } from "../ui/typed-choice.tsx";
import { Trend } from "./trend.tsx";

function subjectOf(series: Series): string {
  const { program, suite, suiteVersion, target } = series;
  return `${program}: ${suite} suite, version ${suiteVersion}, ${describeConditions(series.conditions)}, ${targetLabel(target)}, ${describeMachine(series)}`;
}

function Chooser({ all }: { all: [Series, ...Series[]] }): ReactNode {
  const [query, choose] = useProjectChoices();
  // A series is one metric of one program, so its id stands for both choices.
  const [id, branch] = [query.get("series"), query.get("branch") ?? ""];
  const series = all.find((it) => it.id === id) ?? all[0];
  const metricsOf = (subject: string): Series[] => all.filter((it) => subjectOf(it) === subject);
  function chooseSubject(subject: string): void {
    const metrics = metricsOf(subject);
    const next = metrics.find(({ metric }) => metric === series.metric) ?? metrics[0] ?? series;
    choose({ series: next.id, shown: "" });
  }
  return (
    <>
      {id && id !== series.id && (
        <Caution>This project has no runs left in the trend that this address names.</Caution>
      )}
      <Select
        label="Program"
        value={subjectOf(series)}
        onChange={(event) => chooseSubject(event.target.value)}
        options={[...new Set(all.map(subjectOf))].map((it) => [it, it])}
      />
      <Fields>
        <Select
          label="Metric"
          value={series.id}
          onChange={(event) => choose({ series: event.target.value })}
          options={metricsOf(subjectOf(series)).map((it) => [it.id, metricLabel(it)])}
        />
        <TypedChoice
          label="Branch"
          value={branch}
          onChoose={(typed, how) => choose({ series: series.id, branch: typed, shown: "" }, how)}
        />
      </Fields>
      <Trend key={`${series.id} ${branch}`} series={series} branch={branch || undefined} />
    </>
  );
}

export function TrendsPage(): ReactNode {
  const series = useProjectData("series", () => client.history.listSeries());
  return (
    <div className="stack">
      <h1>Trends</h1>
      <Fetched what="the metrics" from={series}>
        {([first, ...rest]) =>
          first ? (
            <Chooser all={[first, ...rest]} />
          ) : (
            <Empty>
              Nothing has been measured yet.{" "}
              <ForMembers>
                <Link href="/">Start a run</Link>, or <Link href="/project">submit each commit from CI</Link>.
              </ForMembers>
            </Empty>
          )
        }
      </Fetched>
    </div>
  );
}
