// Has an engine turn a Dockerfile or a reference into an image.

import { open } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import { Budget } from "../archives/budget.ts";
import { fileVisitor } from "../archives/entry.ts";
import { readTar } from "../archives/tar.ts";
import { type ContainerImage, readImage } from "../container/image.ts";
import { overLimit, readLimits } from "../sandbox/limits.ts";
import { scan } from "../scan.ts";
import { isFile, newFolder, walk } from "../tree.ts";
import { buildah } from "./buildah.ts";
import { docker } from "./docker.ts";
import type { Engine, EngineJob } from "./engine.ts";

const ENGINES: Record<string, Engine> = { buildah, docker };

export function chooseEngine(): Engine {
  const name = process.env.UNIKILN_ENGINE || "buildah";
  if (Object.hasOwn(ENGINES, name)) return ENGINES[name] as Engine;
  throw new UnikilnError(
    "invalid_config",
    `UNIKILN_ENGINE is "${name}". Set it to ${Object.keys(ENGINES).join(" or ")}.`,
  );
}

/** A secret goes to the engine only if the Dockerfile names it, or could by a variable or a target's path. */
function secretsFor({ source, secrets }: Pick<EngineJob, "source" | "secrets">): EngineJob["secrets"] {
  const odd = Object.keys(secrets).find((id) => !/^[\w.-]+$/.test(id));
  if (odd !== undefined)
    throw new UnikilnError(
      "invalid_config",
      `The secret "${odd}" has an odd name. Use letters, digits, "_", "." and "-".`,
    );
  return "dockerfile" in source && /type=secret/.test(source.dockerfile) ? secrets : {};
}

export async function produceImage(
  request: Omit<EngineJob, "limits" | "signal" | "localImages">,
): Promise<ContainerImage> {
  const { source, workspace } = request;
  const [engine, limits] = [chooseEngine(), readLimits()];
  const localImages = await engine.localImages(workspace.untrusted);
  const path = workspace.newPath();
  const file = await open(path, "wx");
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(overLimit(limits, "seconds")), limits.seconds * 1000);
  try {
    const signal = AbortSignal.any([workspace.signal, deadline.signal]);
    await engine.produce({ ...request, secrets: secretsFor(request), limits, localImages, signal }, file.fd);
  } finally {
    clearTimeout(timer);
    await file.close();
    workspace.throwIfCancelled();
  }

  const label = "reference" in source ? source.reference : `The image that ${source.label} makes`;
  const [files, budget] = [newFolder(), new Budget(label)];
  await readTar(scan(path, undefined), fileVisitor(files, budget), budget, workspace);
  const image = await readImage(files, label, workspace);
  // Folders and links bear the time of the build, which would make every image differ. Nothing reads those.
  if ("dockerfile" in source) for (const [, node] of walk(image.root)) if (!isFile(node)) node.mtimeNs = 0n;
  return image;
}
