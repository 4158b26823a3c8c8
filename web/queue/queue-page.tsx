"use client";

import Link from "next/link";
import { type ReactNode, useState } from "react";
import type { Queue } from "../../core/accounts.ts";
import { ForMembers, useMayWrite } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { describeRevision } from "../lib/figures.tsx";
import { Badge } from "../ui/badge.tsx";
import { RequestButton } from "../ui/form.tsx";
import { Empty, Fetched } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { DrainNotice, useQueue } from "./queue-state.tsx";

type Job = Queue["jobs"][number];
type Worker = Queue["workers"][number];

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;
const words = (text: string | null): ReactNode => <span className="wrap">{text || "–"}</span>;
const placeOf = ({ name, machine }: Pick<Worker, "name" | "machine">): string => `${name} on ${machine}`;

const JOB_COLUMNS: Column<Job>[] = [
  [
    "Job",
    ({ id, kind, name, revision }) => (
      <>
        <Link href={`/${kind}s/${id}`} prefetch={false}>
          {name}
        </Link>{" "}
        <span className="muted">{kind}</span>
        <div className="muted">{describeRevision(revision)}</div>
      </>
    ),
  ],
  [
    "State",
    ({ state, waitsFor }) => (
      <>
        <Badge of={state} />
        {waitsFor && <div className="wrap">Waits for {waitsFor}, and none is connected.</div>}
      </>
    ),
  ],
  ["Worker", ({ worker }) => words(worker && placeOf(worker))],
  [
    "Started",
    ({ startedBy, createdAt }) => (
      <>
        {startedBy && <div className="wrap">{startedBy}</div>}
        <Time at={createdAt} />
      </>
    ),
  ],
];

const WORKER_COLUMNS: Column<Worker>[] = [
  ["Worker", placeOf],
  ["Now", ({ busy, connected }) => (busy ? "Working" : connected ? "No job" : "Not connected")],
  ["Takes", ({ kind }) => `${kind}s`],
  ["Hardware", ({ hardware }) => words(hardware ?? "Not reported")],
  ["Accelerator", ({ accelerator }) => accelerator?.toUpperCase() ?? "–"],
  ["Hypervisors", ({ hypervisors }) => words(hypervisors.join(", "))],
  ["Last asked for a job", ({ claimedAt }) => (claimedAt ? <Time at={claimedAt} /> : "Not yet")],
];

function Jobs({ jobs, changed }: { jobs: Job[]; changed(): Promise<unknown> }): ReactNode {
  const [cancelled, setCancelled] = useState<Job>();
  async function cancel(job: Job): Promise<void> {
    await (job.kind === "run" ? client.cancelRun(job.id) : client.cancelBuild(job.id));
    setCancelled(job);
    await changed();
  }
  const cancelButton = (job: Job): ReactNode =>
    job.state !== "cancelling" && (
      <RequestButton label={`Cancel the ${job.kind} of ${job.name}`} request={() => cancel(job)}>
        Cancel
      </RequestButton>
    );
  const columns: Column<Job>[] = useMayWrite() ? [...JOB_COLUMNS, ["", cancelButton]] : JOB_COLUMNS;
  return (
    <>
      {jobs.length > 0 ? (
        <Table label="Unfinished jobs" rows={jobs} keyOf={({ id }) => id} columns={columns} />
      ) : (
        <Empty>
          Nothing of this project is waiting or running.{" "}
          <ForMembers>
            <Link href="/">Start a run</Link>.
          </ForMembers>
        </Empty>
      )}
      {cancelled && (
        <p role="status" className="muted small">
          You cancelled{" "}
          <Link href={`/${cancelled.kind}s/${cancelled.id}`}>
            the {cancelled.kind} of {cancelled.name}
          </Link>
          .
        </p>
      )}
    </>
  );
}

export function QueuePage(): ReactNode {
  const queue = useQueue();
  return (
    <div className="stack">
      <h1>Queue</h1>
      <DrainNotice queue={queue.data} />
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
              {workers.length > 0 ? (
                <Table label="Workers" rows={workers} keyOf={placeOf} columns={WORKER_COLUMNS} />
              ) : (
                <Empty>No worker is enrolled, so no job can start. Ask the service's operator for one.</Empty>
              )}
            </section>
          </>
        )}
      </Fetched>
    </div>
  );
}
