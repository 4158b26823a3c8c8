"use client";

import type { ReactNode } from "react";
import useSWR from "swr";
import { type Build, hasEnded, type RunQuery } from "../../core/api.ts";
import { type ImageDetails, totalOf } from "../../core/build.ts";
import { sharesOf, spaceOf } from "../../core/inspection.ts";
import { formatBytes } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { PagedRuns } from "../history/paged-runs.tsx";
import { client, isUnknownId } from "../lib/client.ts";
import { BootCommands, DownloadImage } from "../run/image-card.tsx";
import { LogCard } from "../run/log.tsx";
import { Origin } from "../run/origin.tsx";
import { useJob, WatchFailure } from "../run/use-job.tsx";
import { Prose } from "../ui/prose.tsx";
import { Alert, Empty, Loading, NotFound } from "../ui/states.tsx";
import { DockerfileCard } from "./dockerfile.tsx";
import { ImageFacts } from "./image-facts.tsx";
import { PackagesCard } from "./packages.tsx";
import { SizeChart } from "./size-chart.tsx";

function headline({ state, image, details }: Build): string {
  if (image && details)
    return `An image of ${formatBytes(image.size)}, of which the kernel is ${formatBytes(details.kernelBytes)}`;
  if (image) return `An image of ${formatBytes(image.size)}`;
  if (state === "cancelled") return "This build was cancelled";
  if (state === "queued") return "Waiting for a builder";
  return state === "failed" ? "No image could be built" : "Build in progress";
}

function Contents({ size, details }: { size: number; details: ImageDetails }): ReactNode {
  const { removed } = details;
  return (
    <>
      <section className="card stack">
        <h2>What takes the space</h2>
        <SizeChart label="The image's parts" bars={spaceOf(size, details)} />
      </section>
      {removed && (
        <section className="card stack">
          <h2>What slimming removed</h2>
          <p>
            {totalOf(removed, "files").toLocaleString("en")} files, of{" "}
            {formatBytes(totalOf(removed, "bytes"))}, were left out. A traced run did not use them, and no
            kept file names them.
          </p>
          <SizeChart label="What was removed" bars={sharesOf(removed)} />
        </section>
      )}
    </>
  );
}

const runsOf = ({ id, project }: Build): Partial<RunQuery> => ({ project, build: id });

/** The port to forward is the one that the build's latest measured run found. */
function Booting({ build }: { build: Build }): ReactNode {
  const { data } = useSWR(["measured run", build.id], () =>
    client.listRuns({ ...runsOf(build), state: "succeeded", limit: 1 }),
  );
  return <BootCommands build={build} run={data?.items[0]} />;
}

function Body({ build }: { build: Build }): ReactNode {
  const { image, details, error, state } = build;
  if (error)
    return (
      <Alert>
        <Prose text={error.message} />
      </Alert>
    );
  if (!image) return hasEnded(state) ? null : <Empty>Its contents appear here when it ends.</Empty>;
  return (
    <>
      {details && <Contents size={image.size} details={details} />}
      <section className="card stack">
        <h2>The image</h2>
        <ImageFacts build={build} />
        <div className="row">
          <DownloadImage build={build} />
        </div>
        <Booting build={build} />
      </section>
      <PackagesCard build={build} />
    </>
  );
}

const watchBuild = client.watchBuild.bind(client);

export function BuildPage({ id }: { id: string }): ReactNode {
  const watch = useJob(id, watchBuild);
  const { job: build, log, error } = watch;
  useProjectOf(build?.project);
  if (isUnknownId(error)) return <NotFound what="build" />;
  return (
    <div className="stack loose">
      <WatchFailure of={watch} />
      {!build && <h1 className="unseen">Build</h1>}
      {!build && error === undefined && <Loading what="the build" />}
      {build && (
        <>
          <header className="stack tight wrap">
            <strong>{build.name}</strong>
            <h1 aria-live="polite">{headline(build)}</h1>
            <Origin build={build} job={build} />
          </header>
          <Body build={build} />
          <section className="stack">
            <h2>Its runs</h2>
            <PagedRuns filters={runsOf(build)} empty={<Empty>No run has used this build.</Empty>} />
          </section>
          <DockerfileCard build={build} />
          <LogCard job={build} log={log} />
        </>
      )}
    </div>
  );
}
