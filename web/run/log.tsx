import type { ReactNode } from "react";
import { type Build, hasEnded, type Run } from "../../core/api.ts";
import { client } from "../lib/client.ts";
import { Terminal } from "../ui/terminal.tsx";
import type { Log } from "./use-job.tsx";

interface Props {
  job: Build | Run;
  log: Log;
}

export function LogText({ job, log }: Props): ReactNode {
  const url = "build" in job ? client.logUrl(job.id) : client.buildLogUrl(job.id);
  if (log.lines.length === 0) {
    return (
      <p className="muted small">{hasEnded(job.state) ? "Nothing was logged." : "Nothing is logged yet."}</p>
    );
  }
  return (
    <>
      {log.omitted > 0 && (
        <p className="muted small">
          These are the last {log.lines.length} lines of <a href={url}>the whole log</a>.
        </p>
      )}
      <Terminal label="Log" text={log.lines.map((line) => line.text).join("\n")} />
    </>
  );
}

export function LogCard(props: Props): ReactNode {
  return (
    <section className="card stack">
      <h2>Log</h2>
      <LogText {...props} />
    </section>
  );
}
