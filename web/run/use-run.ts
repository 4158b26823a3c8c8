import { useEffect, useState } from "react";
import type { JobEvent, LogLine, Run } from "../../core/api.ts";
import { client } from "../lib/client.ts";

/** A page keeps the end of a log. The API serves all of it. */
const KEPT_LINES = 1000;

export interface Log {
  lines: LogLine[];
  omitted: number;
}

export interface Watch {
  run?: Run;
  log: Log;
  /** The service is out of reach, and is being tried again. */
  disconnected: boolean;
  error?: unknown;
}

function apply({ run, log }: Watch, { event, data }: JobEvent<Run>): Watch {
  if (event === "state") return { run: data, log, disconnected: false };
  const dropped = log.lines.length < KEPT_LINES ? 0 : 1;
  const lines = [...log.lines.slice(dropped), data];
  return { run, log: { lines, omitted: log.omitted + dropped }, disconnected: false };
}

/** A run and its log, kept up to date until it ends. */
export function useRun(id: string): Watch {
  const [watch, setWatch] = useState<Watch>({ log: { lines: [], omitted: 0 }, disconnected: false });
  useEffect(() => {
    const leaving = new AbortController();
    const onDisconnect = (): void => setWatch((current) => ({ ...current, disconnected: true }));
    const follow = async (): Promise<void> => {
      for await (const event of client.watchRun(id, { signal: leaving.signal, onDisconnect })) {
        setWatch((current) => apply(current, event));
      }
    };
    follow().catch((error: unknown) => {
      if (!leaving.signal.aborted) setWatch((current) => ({ ...current, error }));
    });
    return () => leaving.abort();
  }, [id]);
  return watch;
}
