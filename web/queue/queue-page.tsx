"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import useSWR from "swr";
import type { Queue } from "../../core/accounts.ts";
import { REFRESH_MS } from "../history/run-list.tsx";
import { client } from "../lib/client.ts";
import { Badge } from "../ui/badge.tsx";
import { RequestButton } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;

function Jobs({ jobs, changed }: { jobs: Queue["jobs"]; changed(): Promise<unknown> }): ReactNode {
  if (jobs.length === 0) {
    return (
      <Empty>
        Nothing of this project is waiting or running. <Link href="/">Start a run</Link>.
      </Empty>
    );
  }
  return (
    <Table
      label="Unfinished jobs"
      rows={jobs}
      keyOf={({ id }) => id}
      columns={[
        [
          "Name",
          ({ id, kind, name }) =>
            kind === "run" ? (
              <Link href={`/runs/${id}`} prefetch={false}>
                {name}
              </Link>
            ) : (
              name
            ),
        ],
        ["Kind", ({ kind }) => kind],
        [
          "State",
          ({ state, waitsFor }) => (
            <>
              <Badge of={state} />
              {waitsFor && ` Waits for ${waitsFor}, and none is connected.`}
            </>
          ),
        ],
        ["Since", ({ createdAt }) => <Time at={createdAt} />],
        [
          "",
          ({ id, kind, name }) => (
            <RequestButton
              label={`Cancel the ${kind} of ${name}`}
              request={() => (kind === "run" ? client.cancelRun(id) : client.cancelBuild(id)).then(changed)}
            >
              Cancel
            </RequestButton>
          ),
        ],
      ]}
    />
  );
}

export function QueuePage(): ReactNode {
  const queue = useSWR("queue", () => client.history.getQueue(), { refreshInterval: REFRESH_MS });
  return (
    <div className="stack">
      <h1>Queue</h1>
      <Fetched what="the queue" from={queue}>
        {({ queued, jobs, workers }) => (
          <>
            <p className="muted">
              Queued on the whole service: {count(queued.build, "build")} and {count(queued.run, "run")}.
              Projects take turns, and a run has its machine to itself.
            </p>
            <section className="card stack">
              <h2>This project</h2>
              <Jobs jobs={jobs} changed={() => queue.mutate()} />
            </section>
            <section className="card stack">
              <h2>Builders and runners</h2>
              <Table
                label="Workers"
                rows={workers}
                keyOf={({ machine, name }) => `${machine} ${name}`}
                columns={[
                  ["Name", ({ name }) => name],
                  ["Machine", ({ machine }) => machine],
                  ["Takes", ({ kind }) => `${kind}s`],
                  ["Hardware", ({ hardware }) => hardware ?? "Not reported"],
                  ["Accelerator", ({ accelerator }) => accelerator?.toUpperCase()],
                  ["Hypervisors", ({ hypervisors }) => hypervisors.join(", ")],
                  [
                    "Now",
                    ({ busy, connected }) => (busy ? "Working" : connected ? "No job" : "Not connected"),
                  ],
                  [
                    "Last asked for a job",
                    ({ claimedAt }) => (claimedAt ? <Time at={claimedAt} /> : "Not yet"),
                  ],
                ]}
              />
            </section>
          </>
        )}
      </Fetched>
    </div>
  );
}
