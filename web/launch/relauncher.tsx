"use client";

import Link from "next/link";
import type { ReactNode } from "react";
import useSWRImmutable from "swr/immutable";
import { client, isUnknownId } from "../lib/client.ts";
import { Failed, Loading, NotFound } from "../ui/states.tsx";
import { draftOf } from "./draft.ts";
import { Launcher } from "./launcher.tsx";

/** The form, filled in from an earlier run. Its uploads are used again. */
export function Relauncher({ id }: { id: string }): ReactNode {
  const { data: run, error, mutate } = useSWRImmutable(["run", id], () => client.getRun(id));
  if (isUnknownId(error)) return <NotFound what="run" />;
  return (
    <div className="stack loose">
      <header className="stack tight">
        <h1>Change settings</h1>
        <p className="muted">
          This starts a new run. <Link href={`/runs/${id}`}>The earlier one</Link> stays as it is.
        </p>
      </header>
      {run && <Launcher initial={draftOf(run)} />}
      {!run && (error ? <Failed error={error} onRetry={() => mutate()} /> : <Loading what="the run" />)}
    </div>
  );
}
