import { Fragment, type ReactNode } from "react";
import useSWRImmutable from "swr/immutable";
import type { Build } from "../../core/api.ts";
import { describeSettings } from "../../core/inspection.ts";
import { client } from "../lib/client.ts";
import { Fetched } from "../ui/states.tsx";
import styles from "./build.module.css";

/** What `unikiln inspect` says of a build's image, apart from its sizes. */
export function ImageFacts({ build: { id, details } }: { build: Build }): ReactNode {
  const fetched = useSWRImmutable(["inspection", id], () => client.inspectBuild(id));
  return (
    <Fetched what="the image's settings" from={fetched}>
      {({ sha256, variant, kernelVersion, manifest }) => (
        <dl className={styles.facts}>
          <dt>SHA-256</dt>
          <dd>
            <code>{sha256}</code>
          </dd>
          <dt>Kernel</dt>
          <dd>
            {variant}, version {kernelVersion}
          </dd>
          {describeSettings(manifest).map(([name, lines]) => (
            <Fragment key={name}>
              <dt>{name}</dt>
              <dd>
                <code>{lines.join("\n")}</code>
              </dd>
            </Fragment>
          ))}
          {details && (
            <>
              <dt>From the cache</dt>
              <dd>{details.cached ? "Yes: nothing had changed" : "No"}</dd>
            </>
          )}
        </dl>
      )}
    </Fetched>
  );
}
