"use client";

/** A published run, as anyone sees it. */
import Link from "next/link";
import type { ReactNode } from "react";
import useSWR from "swr";
import { hardwareClass } from "../../core/history.ts";
import type { SharedRun } from "../../core/publishing.ts";
import { isSplitMetric } from "../../core/split.ts";
import {
  type Builds,
  describeAccelerator,
  explainMeasures,
  formatBytes,
  summarize,
} from "../../core/summary.ts";
import { client, isUnknownId } from "../lib/client.ts";
import { MetricCard } from "../run/metric-card.tsx";
import { SampleTable } from "../run/raw-data.tsx";
import styles from "../run/run.module.css";
import { settingFacts } from "../run/setting-facts.ts";
import { SplitCard } from "../run/split.tsx";
import { type Fact, Facts } from "../ui/facts.tsx";
import { Caution, Fetched } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";

function factsOf({ result: { environment }, commit, base, settings }: SharedRun): Fact[] {
  return [
    ["Hardware", hardwareClass(environment)],
    ["Memory", `${environment.memoryMib} MiB`],
    ["Commit", commit],
    ["Base's commit", base?.commit],
    ...settingFacts(settings ?? {}),
    ...Object.entries(environment.versions).map(([part, version]): Fact => [`Version of ${part}`, version]),
  ];
}

function Downloads({ run: { slug, hasLog, image } }: { run: SharedRun }): ReactNode {
  const files = [
    { label: "JSON", href: client.published.runUrl(slug) },
    { label: "CSV", href: client.published.runUrl(slug, "samples.csv") },
    hasLog && { label: "Log", href: client.published.runUrl(slug, "log") },
    image && { label: `Image (${formatBytes(image.size)})`, href: client.published.runUrl(slug, "image") },
  ];
  return (
    <div className="row">
      {files.map(
        (file) =>
          file && (
            <a key={file.label} className="button compact" href={file.href}>
              {file.label}
            </a>
          ),
      )}
    </div>
  );
}

function Published({ run }: { run: SharedRun }): ReactNode {
  const { result } = run;
  // The builds' own names are private, so both go by the public title.
  const named = ({ commit }: { commit: string | null }): Builds["build"] => ({
    name: run.title,
    revision: { commit: commit ?? undefined },
  });
  const builds: Builds = { build: named(run), base: run.base && named(run.base) };
  return (
    <>
      <header className={styles.heading}>
        <p className="row">
          <strong>{run.title}</strong>
          <span className="muted small">
            {run.project} · {result.suite} suite · <Time at={run.measuredAt} />
          </span>
        </p>
        <h1 data-long="true">{summarize(result, builds)}</h1>
        {explainMeasures(result) && <p className="muted">{explainMeasures(result)}</p>}
      </header>
      <Caution>
        {[...new Set([describeAccelerator(result.environment.accelerator), ...result.warnings])].map(
          (text) => (
            <p key={text}>{text}</p>
          ),
        )}
      </Caution>
      <div className={styles.metrics}>
        {result.metrics
          .filter((metric) => !isSplitMetric(metric))
          .map((metric, index) => (
            <MetricCard
              key={metric.name}
              metric={metric}
              targets={result.targets}
              headline={index === 0}
              builds={builds}
            />
          ))}
      </div>
      <SplitCard result={result} builds={builds} />
      <section className="card stack">
        <h2>Environment</h2>
        <Facts of={factsOf(run)} />
      </section>
      <section className="card stack">
        <div className="row apart">
          <h2>Every sample</h2>
          <Downloads run={run} />
        </div>
        <SampleTable result={result} builds={builds} />
      </section>
    </>
  );
}

export function SharedPage({ slug }: { slug: string }): ReactNode {
  const run = useSWR(["shared", slug], () => client.published.getRun(slug));
  if (isUnknownId(run.error)) {
    return (
      <div className="stack">
        <h1>Nothing is published here</h1>
        <p className="muted">
          Ask the link's owner for a new one, or see the <Link href="/boards">leaderboards</Link>.
        </p>
      </div>
    );
  }
  return (
    <div className={styles.page}>
      {!run.data && <h1 className="unseen">Published run</h1>}
      <Fetched what="the run" from={run}>
        {(data) => <Published run={data} />}
      </Fetched>
    </div>
  );
}
