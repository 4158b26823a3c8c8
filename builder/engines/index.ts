// Has an engine turn a Dockerfile or a reference into an image.

import { isFile, walk } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import { environment } from "../../host/environment.ts";
import type { ContainerImage } from "../container/image.ts";
import { overLimit, readLimits } from "../sandbox/limits.ts";
import { buildkit } from "./buildkit.ts";
import { docker } from "./docker.ts";
import type { Engine, EngineJob } from "./engine.ts";

const ENGINES: Record<typeof environment.UNIKILN_ENGINE, Engine> = { buildkit, docker };

function checkSecretNames(secrets: EngineJob["secrets"]): void {
  const odd = Object.keys(secrets).find((id) => !/^[\w.-]+$/.test(id));
  if (odd === undefined) return;
  throw new UnikilnError(
    "invalid_config",
    `The secret "${odd}" has an odd name. Use letters, digits, "_", "." and "-".`,
  );
}

export async function produceImage(request: Omit<EngineJob, "limits" | "signal">): Promise<ContainerImage> {
  const { source, workspace } = request;
  const [engine, limits] = [ENGINES[environment.UNIKILN_ENGINE], readLimits()];
  checkSecretNames(request.secrets);
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(overLimit(limits, "seconds")), limits.seconds * 1000);
  const signal = AbortSignal.any([workspace.signal, deadline.signal]);
  workspace.log("reference" in source ? `Pulling ${source.reference}.` : `Building ${source.label}.`);
  const image = await engine({ ...request, limits, signal }).finally(() => {
    clearTimeout(timer);
    workspace.throwIfCancelled();
  });
  // Folders and links bear the time of the build or pull, which would make every image differ. Nothing reads those.
  for (const [, node] of walk(image.root)) if (!isFile(node)) node.mtimeNs = 0n;
  return image;
}
