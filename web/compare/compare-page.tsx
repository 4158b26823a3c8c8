"use client";

import { useSearchParams } from "next/navigation";
import { type ReactNode, Suspense } from "react";
import useSWR from "swr";
import useSWRInfinite from "swr/infinite";
import type { Page, Run } from "../../core/api.ts";
import { useProjectOf } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { shortCommit } from "../lib/figures.tsx";
import { Fields, Select } from "../ui/form.tsx";
import { Empty, Failed, Fetched } from "../ui/states.tsx";
import { SideBySide } from "./side-by-side.tsx";

const SIDES = [
  ["a", "First run"],
  ["b", "Second run"],
] as const;

type Key = [list: "measured", cursor: string | undefined];

function keyOf(_index: number, previous: Page<Run> | null): Key | null {
  return previous?.next === null ? null : ["measured", previous?.next];
}

function nameOf({ build: { name, revision }, result, createdAt }: Run): string {
  const parts = [
    name,
    revision.commit && shortCommit(revision.commit),
    result?.suite,
    new Date(createdAt).toLocaleString(),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** It reads the address itself, since the router hears of a change only later. */
function choose(side: string, id: string): void {
  const query = new URLSearchParams(location.search);
  query.set(side, id);
  history.replaceState(null, "", `?${query}`);
}

function Chooser(): ReactNode {
  const query = useSearchParams();
  const ids = SIDES.map(([side]) => query.get(side));
  const chosen = useSWR(["compared", ...ids], () =>
    Promise.all(ids.map((id) => (id ? client.getRun(id) : undefined))),
  );
  const pages = useSWRInfinite(keyOf, ([, cursor]: Key) =>
    client.listRuns({ state: "succeeded", limit: 50, cursor }),
  );
  useProjectOf(chosen.data?.[0]?.build);

  const listed = [...(pages.data?.flatMap((page) => page.items) ?? []), ...(chosen.data ?? [])];
  const options = new Map(listed.flatMap((run) => (run ? [[run.id, nameOf(run)] as const] : [])));
  return (
    <>
      <Fields>
        {SIDES.map(([side, label]) => (
          <Select
            key={side}
            label={label}
            value={query.get(side) ?? ""}
            onChange={(event) => choose(side, event.target.value)}
            options={[["", "Choose a run"], ...options]}
          />
        ))}
        {pages.data?.at(-1)?.next && (
          <button type="button" className="button" onClick={() => pages.setSize(pages.size + 1)}>
            List older runs
          </button>
        )}
      </Fields>
      {pages.error && <Failed error={pages.error} onRetry={() => pages.mutate()} />}
      <Fetched what="the runs" from={chosen}>
        {([a, b]) =>
          a && b ? (
            <SideBySide a={a} b={b} />
          ) : (
            <Empty>Choose two runs to see them, and their builds, side by side.</Empty>
          )
        }
      </Fetched>
    </>
  );
}

export function ComparePage(): ReactNode {
  return (
    <div className="stack">
      <h1>Compare</h1>
      <Suspense>
        <Chooser />
      </Suspense>
    </div>
  );
}
