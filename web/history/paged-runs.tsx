import type { ReactNode } from "react";
import type { Run, RunQuery } from "../../core/api.ts";
import { useProjectData } from "../account/session.tsx";
import { listFirst, PAGE_LIMIT, useKeptScroll, useShown } from "../lib/address.ts";
import { client } from "../lib/client.ts";
import { Fetched } from "../ui/states.tsx";
import { REFRESH_MS, RunList } from "./run-list.tsx";

const RUNS_AT_ONCE = 20;

function KeptList({ runs }: { runs: Run[] }): ReactNode {
  useKeptScroll();
  return <RunList runs={runs} />;
}

/** The runs that pass the filters. It keeps its rows while it fetches more, so give it a new `key` for other filters. */
export function PagedRuns({ filters, empty }: { filters: Partial<RunQuery>; empty: ReactNode }): ReactNode {
  const [count, showMore] = useShown(RUNS_AT_ONCE);
  const runs = useProjectData(
    ["runs", filters, count],
    () => listFirst(count, (page) => client.listRuns({ ...filters, ...page })),
    { refreshInterval: REFRESH_MS * Math.ceil(count / PAGE_LIMIT), keepPreviousData: true },
  );
  return (
    <Fetched what="the runs" from={runs}>
      {({ items, next }) => (
        <>
          {items.length > 0 ? <KeptList runs={items} /> : empty}
          {next && (
            <div>
              <button type="button" className="button" onClick={showMore}>
                {runs.isLoading ? "Loading…" : "Show older runs"}
              </button>
            </div>
          )}
        </>
      )}
    </Fetched>
  );
}
