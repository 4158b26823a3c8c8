"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import { ForMembers, useSession } from "../account/session.tsx";
import { useProjectChoices } from "../lib/address.ts";
import { Empty } from "../ui/states.tsx";
import { Filters, NO_FILTERS, readFilters } from "./filters.tsx";
import { PagedRuns } from "./paged-runs.tsx";

export function History(): ReactNode {
  const { project } = useSession();
  const [query, choose] = useProjectChoices();
  const { filters, problem } = readFilters(query);
  const empty =
    Object.keys(filters).length > 0 ? (
      <Empty>
        {problem ?? "No run matches these filters."}{" "}
        <button type="button" className="button compact" onClick={() => choose(NO_FILTERS)}>
          Clear the filters
        </button>
      </Empty>
    ) : (
      <Empty>
        No runs yet.{" "}
        <ForMembers>
          <Link href="/">Start the first</Link>, and it will be kept here.
        </ForMembers>
      </Empty>
    );
  return (
    <>
      <Filters />
      {problem ? (
        empty
      ) : (
        <PagedRuns key={JSON.stringify([project?.name, filters])} filters={filters} empty={empty} />
      )}
    </>
  );
}
