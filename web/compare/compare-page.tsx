"use client";

import type { ReactNode } from "react";
import useSWR from "swr";
import type { Run } from "../../core/api.ts";
import { useProjectData, useProjectOf } from "../account/session.tsx";
import { listFirst, useProjectChoices, useShown } from "../lib/address.ts";
import { client, isUnknownId } from "../lib/client.ts";
import { describeRevision, hypervisorLabel } from "../lib/figures.tsx";
import { Select } from "../ui/form.tsx";
import { Caution, Empty, Failed, Fetched } from "../ui/states.tsx";
import { SideBySide } from "./side-by-side.tsx";

const SIDES = [
  ["a", "First run"],
  ["b", "Second run"],
] as const;
const RUNS_AT_ONCE = 50;

function nameOf(run: Run): string {
  const { build, result, createdAt } = run;
  const parts = [
    build.name,
    describeRevision(build.revision),
    result?.suite,
    hypervisorLabel(run),
    new Date(createdAt).toLocaleString(),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Undefined if none is chosen, and null if the chosen one has gone. */
async function findRun(id: string | null): Promise<Run | null | undefined> {
  if (!id) return undefined;
  return client.getRun(id).catch((error: unknown) => (isUnknownId(error) ? null : Promise.reject(error)));
}

export function ComparePage(): ReactNode {
  const [query, choose] = useProjectChoices();
  const [count, showMore] = useShown(RUNS_AT_ONCE);
  const ids = SIDES.map(([side]) => query.get(side));
  const chosen = useSWR(["compared", ...ids], () => Promise.all(ids.map(findRun)));
  const measured = useProjectData(
    ["measured", count],
    () => listFirst(count, (page) => client.listRuns({ state: "succeeded", ...page })),
    { keepPreviousData: true },
  );
  useProjectOf(chosen.data?.find(Boolean)?.build.project);

  const listed = [...(measured.data?.items ?? []), ...(chosen.data ?? [])];
  const options = new Map(listed.flatMap((run) => (run ? [[run.id, nameOf(run)] as const] : [])));
  return (
    <div className="stack">
      <h1>Compare</h1>
      {SIDES.map(([side, label]) => (
        <Select
          key={side}
          label={label}
          value={query.get(side) ?? ""}
          onChange={(event) => choose({ [side]: event.target.value })}
          options={[["", "Choose a run"], ...options]}
        />
      ))}
      {measured.data?.next && (
        <div>
          <button type="button" className="button" onClick={showMore}>
            List older runs
          </button>
        </div>
      )}
      {measured.error && !chosen.error && <Failed error={measured.error} onRetry={() => measured.mutate()} />}
      <Fetched what="the runs" from={chosen}>
        {([a, b]) => {
          if (a && b) return <SideBySide key={`${a.id} ${b.id}`} a={a} b={b} />;
          if (a === null || b === null)
            return (
              <Caution>
                A run that was chosen here has been deleted, or is not one of yours. Choose another.
              </Caution>
            );
          return <Empty>Choose two runs to see them, and their builds, side by side.</Empty>;
        }}
      </Fetched>
    </div>
  );
}
