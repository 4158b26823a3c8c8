import { type ReactNode, useEffect, useState } from "react";
import type { WatchOptions } from "../../client/index.ts";
import type { JobEvent, LogLine } from "../../core/api.ts";
import { Alert, Failed, InView } from "../ui/states.tsx";

/** A page keeps the end of a log. The API serves all of it. */
const KEPT_LINES = 1000;

export interface Log {
  lines: LogLine[];
  omitted: number;
}

export interface Watch<Job> {
  job?: Job;
  log: Log;
  /** How many tries in a row have not reached the service. */
  misses: number;
  error?: unknown;
}

const NOTHING_YET = { log: { lines: [], omitted: 0 }, misses: 0 };

function apply<Job>({ job, log }: Watch<Job>, { event, data }: JobEvent<Job>): Watch<Job> {
  if (event === "state") return { job: data, log, misses: 0 };
  const dropped = log.lines.length < KEPT_LINES ? 0 : 1;
  const lines = [...log.lines.slice(dropped), data];
  return { job, log: { lines, omitted: log.omitted + dropped }, misses: 0 };
}

/** A build or a run, and its log, kept up to date until it ends. `follow` must be the same function each time. */
export function useJob<Job>(
  id: string,
  follow: (id: string, options: WatchOptions) => AsyncGenerator<JobEvent<Job>, void>,
): Watch<Job> {
  const [watch, setWatch] = useState<Watch<Job>>(NOTHING_YET);
  useEffect(() => {
    // After a new sign-in this starts again, and is sent the whole log again.
    setWatch(({ job }) => ({ job, ...NOTHING_YET }));
    const leaving = new AbortController();
    const onDisconnect = (): void => setWatch((current) => ({ ...current, misses: current.misses + 1 }));
    const read = async (): Promise<void> => {
      for await (const event of follow(id, { signal: leaving.signal, onDisconnect })) {
        setWatch((current) => apply(current, event));
      }
    };
    read().catch((error: unknown) => {
      if (!leaving.signal.aborted) setWatch((current) => ({ ...current, error }));
    });
    return () => leaving.abort();
  }, [id, follow]);
  return watch;
}

/** A stream also breaks when its reader's sign-in expires, so one miss is no outage: the next try tells which. */
export function WatchFailure({ of: { error, misses } }: { of: Watch<unknown> }): ReactNode {
  if (error === undefined && misses < 2) return null;
  return (
    <InView>
      {error === undefined ? (
        <Alert>
          Unikiln does not answer. Check that <code>unikiln up</code> is running: this page keeps trying.
        </Alert>
      ) : (
        <Failed error={error} onRetry={() => location.reload()} />
      )}
    </InView>
  );
}
