import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { hasEnded } from "../../core/api.ts";
import { client } from "../lib/client.ts";
import { Terminal } from "../ui/terminal.tsx";
import type { Log } from "./use-run.ts";

interface Props {
  run: Run;
  log: Log;
}

export function LogText({ run, log }: Props): ReactNode {
  if (log.lines.length === 0) {
    return (
      <p className="muted small">{hasEnded(run.state) ? "Nothing was logged." : "Nothing is logged yet."}</p>
    );
  }
  return (
    <>
      {log.omitted > 0 && (
        <p className="muted small">
          These are the last {log.lines.length} lines of <a href={client.logUrl(run.id)}>the whole log</a>.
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
