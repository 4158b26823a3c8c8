/** The builder's process: `buildImage` on each job's files. */
import { join } from "node:path";
import type { Work } from "../client/worker/attempt.ts";
import { type Job, runWorker } from "../client/worker/index.ts";
import { ImageDetails, sizeText } from "../core/build.ts";
import type { BuildTask } from "../core/jobs.ts";
import { MAX_SBOM_LENGTH, type Sbom } from "../core/sbom.ts";
import { cachedOwners, forgetOwner } from "./cache.ts";
import { buildImage, type ExtraFile } from "./index.ts";
import { sbomOf } from "./inspect.ts";

/** An image is of use without one, so a failure only goes in the log. */
async function sbomFor(path: string, name: string, { signal, log }: Job): Promise<Sbom | undefined> {
  try {
    const sbom = await sbomOf(path, name, signal);
    if (JSON.stringify(sbom).length <= MAX_SBOM_LENGTH) return sbom;
    log(`The image's SBOM is over ${sizeText(MAX_SBOM_LENGTH)}, and is not kept.`);
  } catch (error) {
    signal.throwIfAborted();
    log(`The build has no SBOM. ${(error as Error).message}`);
  }
  return undefined;
}

const work: Work<BuildTask> = async ({ input, files, project, cache, ...task }, job) => {
  const extra: ExtraFile[] = [];
  for (const { file, path } of files) extra.push({ host: await job.fetch(file), guest: path });
  const image = await buildImage({
    input: "file" in input ? { path: await job.fetch(input.file), name: input.name } : input,
    files: extra,
    settings: task.settings,
    workload: task.workload,
    guests: task.guests,
    secrets: task.secrets,
    registries: task.registries,
    untrusted: true,
    owner: cache ?? project,
    output: join(job.folder, "image"),
    scratch: job.folder,
    signal: job.signal,
    log: job.log,
  });
  await job.sendImage(image.path);
  const sbom = await sbomFor(image.path, "file" in input ? input.name : Object.values(input).join(), job);
  return { outcome: "built", runDefaults: image.run, details: ImageDetails.parse(image), sbom };
};

await runWorker("build", work, undefined, { cachedOwners, forgetOwner });
