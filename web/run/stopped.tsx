import Link from "next/link";
import type { ReactNode } from "react";
import type { Failure, Run } from "../../core/api.ts";
import type { ErrorCode } from "../../core/errors.ts";
import { ForMembers } from "../account/session.tsx";
import { DockerfileCard } from "../build/dockerfile.tsx";
import { fieldNamedIn } from "../lib/remedies.ts";
import { Prose } from "../ui/prose.tsx";
import { Alert } from "../ui/states.tsx";
import { Terminal } from "../ui/terminal.tsx";
import { ImageCard } from "./image-card.tsx";
import { LogCard } from "./log.tsx";
import { SampleTable } from "./raw-data.tsx";
import { editPath, Rerun } from "./rerun.tsx";
import { StageList } from "./stage-list.tsx";
import type { Log } from "./use-job.tsx";

const FIX_PROGRAM =
  "If it lacks an argument, a variable or a file, change the settings. If not, fix it and upload it again.";

/** For the failures whose message can only point at the console. */
const NEXT_STEPS: Partial<Record<ErrorCode, string>> = {
  program_crashed: FIX_PROGRAM,
  program_failed: FIX_PROGRAM,
  guest_crashed: "Run it again. If it recurs, report it with the console and the image below.",
};

function Console({ failure }: { failure: Failure }): ReactNode {
  return (
    <section className="card stack">
      <h2>The guest's console</h2>
      {failure.console ? (
        <Terminal label="Console" text={failure.console} />
      ) : (
        <p className="muted small">The guest printed nothing.</p>
      )}
    </section>
  );
}

/** A run that failed or was cancelled. */
export function Stopped({ run, log }: { run: Run; log: Log }): ReactNode {
  const { error } = run;
  const failure = run.state === "failed" ? error : null;
  const field = fieldNamedIn(failure?.message ?? "");
  return (
    <>
      {failure ? (
        <Alert>
          <p>
            <Prose text={failure.message} />
          </p>
          {NEXT_STEPS[failure.code] && <p>{NEXT_STEPS[failure.code]}</p>}
          <code className="muted">{failure.code}</code>
        </Alert>
      ) : (
        <p className="muted">A run that is cut short gives no verdict.</p>
      )}
      <div className="row">
        {failure?.code === "unsupported_input" && !field ? (
          <ForMembers of={run.build.project}>
            <Link className="button primary" href={editPath(run)} prefetch={false}>
              Choose another file
            </Link>
          </ForMembers>
        ) : (
          <Rerun run={run} field={field} />
        )}
      </div>
      <DockerfileCard build={run.build} editPath={editPath(run, "pasted")} />
      {failure?.console !== undefined && <Console failure={failure} />}
      {run.partialResult && (
        <section className="card stack">
          <h2>Partial result</h2>
          <p className="muted small">These samples were taken before the failure. They give no verdict.</p>
          <SampleTable result={run.partialResult} builds={run} />
        </section>
      )}
      <div className="card">
        <StageList run={run} />
      </div>
      {log.lines.length > 0 && <LogCard job={run} log={log} />}
      <ImageCard run={run} />
    </>
  );
}
