"use client";

import type { ReactNode } from "react";
import { join } from "shlex";
import useSWR from "swr";
import { type Build, hasEnded } from "../../core/api.ts";
import { type ImageDetails, type Part, partName, totalOf } from "../../core/build.ts";
import { formatBytes } from "../../core/summary.ts";
import { useProjectOf } from "../account/session.tsx";
import { client, isUnknownId } from "../lib/client.ts";
import { DownloadImage } from "../run/image-card.tsx";
import { Prose } from "../ui/prose.tsx";
import { Alert, Empty, Fetched, NotFound } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import styles from "./build.module.css";
import { type Bar, SizeChart } from "./size-chart.tsx";

const REFRESH_MS = 1500;

function headline({ state, image, details }: Build): string {
  if (image && details)
    return `An image of ${formatBytes(image.size)}, of which the kernel is ${formatBytes(details.kernelBytes)}`;
  if (image) return `An image of ${formatBytes(image.size)}`;
  if (state === "cancelled") return "This build was cancelled";
  return state === "failed" ? "No image could be built" : "Build in progress";
}

function barsOf(parts: Part[]): Bar[] {
  return parts.map((part) => ({ ...part, name: partName(part) }));
}

function Contents({ size, details }: { size: number; details: ImageDetails }): ReactNode {
  const { contents, removed, kernelBytes } = details;
  const bars = [
    { name: "The kernel", bytes: kernelBytes, isKernel: true },
    { name: "Names, folders and padding", bytes: size - kernelBytes - totalOf(contents, "bytes") },
    ...barsOf(contents),
  ];
  return (
    <>
      <section className="card stack">
        <h2>What takes the space</h2>
        <SizeChart label="The image's parts" bars={bars} />
      </section>
      {removed && (
        <section className="card stack">
          <h2>What slimming removed</h2>
          <p>
            {totalOf(removed, "files").toLocaleString("en")} files, of{" "}
            {formatBytes(totalOf(removed, "bytes"))}, were left out. A traced run did not use them, and no
            kept file names them.
          </p>
          <SizeChart label="What was removed" bars={barsOf(removed)} />
        </section>
      )}
    </>
  );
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
        <dl className={styles.facts}>
          <dt>SHA-256</dt>
          <dd>
            <code>{image.sha256}</code>
          </dd>
          {details && (
            <>
              <dt>Kernel</dt>
              <dd>
                {details.variant}, version {details.kernelVersion}
              </dd>
              <dt>Command</dt>
              <dd>
                <code>{join(details.command)}</code>
              </dd>
              <dt>From the cache</dt>
              <dd>{details.cached ? "Yes: nothing had changed" : "No"}</dd>
            </>
          )}
        </dl>
        <div className="row">
          <DownloadImage build={build} />
        </div>
      </section>
    </>
  );
}

function refreshMs(build: Build | undefined): number {
  return build && hasEnded(build.state) ? 0 : REFRESH_MS;
}

export function BuildPage({ id }: { id: string }): ReactNode {
  const fetched = useSWR(["build", id], () => client.getBuild(id), { refreshInterval: refreshMs });
  useProjectOf(fetched.data);
  if (isUnknownId(fetched.error)) return <NotFound what="build" />;
  return (
    <div className="stack loose">
      {!fetched.data && <h1 className="unseen">Build</h1>}
      <Fetched what="the build" from={fetched}>
        {(build) => (
          <>
            <header className="stack tight">
              <p className="row">
                <strong>{build.name}</strong>
                <span className="muted small">
                  <Time at={build.createdAt} />
                </span>
              </p>
              <h1 aria-live="polite">{headline(build)}</h1>
            </header>
            <Body build={build} />
          </>
        )}
      </Fetched>
    </div>
  );
}
