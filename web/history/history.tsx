"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import useSWRInfinite from "swr/infinite";
import type { Page, Run } from "../../core/api.ts";
import { client } from "../lib/client.ts";
import { Empty, Failed, Loading } from "../ui/states.tsx";
import { REFRESH_MS, RunList } from "./run-list.tsx";

type Key = [list: "runs", cursor: string | undefined];

function keyOf(_index: number, previous: Page<Run> | null): Key | null {
  return previous?.next === null ? null : ["runs", previous?.next];
}

export function History(): ReactNode {
  const { data, error, mutate, size, setSize } = useSWRInfinite(
    keyOf,
    ([, cursor]: Key) => client.listRuns({ cursor }),
    { refreshInterval: REFRESH_MS, revalidateAll: true },
  );
  const runs = data?.flatMap((page) => page.items);
  const fetchingMore = !error && data !== undefined && data.length < size;
  return (
    <>
      {!runs && !error && <Loading what="the runs" />}
      {runs?.length === 0 && (
        <Empty>
          No runs yet. <Link href="/">Start the first</Link>, and it will be kept here.
        </Empty>
      )}
      {runs && runs.length > 0 && <RunList runs={runs} />}
      {error && <Failed error={error} onRetry={() => mutate()} />}
      {data?.at(-1)?.next && (
        <div>
          <button type="button" className="button" onClick={() => setSize(data.length + 1)}>
            {fetchingMore ? "Loading…" : "Show older runs"}
          </button>
        </div>
      )}
    </>
  );
}
