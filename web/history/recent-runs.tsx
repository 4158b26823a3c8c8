"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import useSWR from "swr";
import { client } from "../lib/client.ts";
import { Empty, Failed, Loading } from "../ui/states.tsx";
import { REFRESH_MS, RunList } from "./run-list.tsx";

const RECENT_RUNS = 5;

export function RecentRuns(): ReactNode {
  const { data, error, mutate } = useSWR("recent-runs", () => client.listRuns({ limit: RECENT_RUNS }), {
    refreshInterval: REFRESH_MS,
  });
  return (
    <section className="stack">
      <div className="row apart">
        <h2>Recent runs</h2>
        {data?.next && (
          <Link className="small" href="/runs">
            All runs
          </Link>
        )}
      </div>
      {error && <Failed error={error} onRetry={() => mutate()} />}
      {!data && !error && <Loading what="the runs" />}
      {data?.items.length === 0 && <Empty>No runs yet. Choose a program above to start the first.</Empty>}
      {data && data.items.length > 0 && <RunList runs={data.items} />}
    </section>
  );
}
