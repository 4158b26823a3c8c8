"use client";

import Link from "next/link";
import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import useSWR from "swr";
import type { Run } from "../../core/api.ts";
import { useProjectOf, useSession } from "../account/session.tsx";
import { useDockerfile } from "../build/dockerfile.tsx";
import { client, isUnknownId } from "../lib/client.ts";
import { Fetched, NotFound } from "../ui/states.tsx";
import { draftOf } from "./draft.ts";
import { Launcher } from "./launcher.tsx";
import { OFFERS } from "./offers.ts";

function FilledIn({ run }: { run: Run }): ReactNode {
  const query = useSearchParams();
  const dockerfile = useDockerfile(run.build);
  const offer = OFFERS.find(({ field }) => field === query.get("offer"));
  useProjectOf(run.build.project);
  // Only the run's own project has its uploads, so there is no form while the tab shows another.
  if (useSession().project?.name !== run.build.project) return null;
  return (
    <Fetched what="the input" from={dockerfile}>
      {(text) => {
        const draft = draftOf(run, text);
        return (
          <Launcher
            initial={{ ...draft, ...offer?.apply(draft) }}
            field={offer?.field ?? query.get("field") ?? undefined}
          />
        );
      }}
    </Fetched>
  );
}

/** The form, filled in from an earlier run. Its uploads are used again. */
export function Relauncher({ id }: { id: string }): ReactNode {
  const fetched = useSWR(["run", id], () => client.getRun(id), { revalidateOnFocus: false });
  if (isUnknownId(fetched.error)) return <NotFound what="run" />;
  return (
    <div className="stack">
      <header className="stack tight">
        <h1>Change settings</h1>
        <p className="muted">
          This starts a new run in the same project. <Link href={`/runs/${id}`}>The earlier one</Link> stays
          as it is.
        </p>
      </header>
      <Fetched what="the run" from={fetched}>
        {(run) => <FilledIn run={run} />}
      </Fetched>
    </div>
  );
}
