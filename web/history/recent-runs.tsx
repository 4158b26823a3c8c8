"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import { ForMembers, useProjectData } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Empty, Fetched } from "../ui/states.tsx";
import { REFRESH_MS, RunList } from "./run-list.tsx";

const RECENT_RUNS = 5;

export function RecentRuns(): ReactNode {
  const runs = useProjectData("recent-runs", () => client.listRuns({ limit: RECENT_RUNS }), {
    refreshInterval: REFRESH_MS,
  });
  return (
    <section className="stack">
      <div className="row apart">
        <h2>Recent runs</h2>
        {runs.data?.next && (
          <Link className="small" href="/runs">
            All runs
          </Link>
        )}
      </div>
      <Fetched what="the runs" from={runs}>
        {({ items }) =>
          items.length > 0 ? (
            <RunList runs={items} />
          ) : (
            <Empty>
              No runs yet. <ForMembers>Choose a program above to start the first.</ForMembers>
            </Empty>
          )
        }
      </Fetched>
    </section>
  );
}
