/** The builder's process: `buildImage` on each job's files. */
import { join } from "node:path";
import type { Work } from "../client/worker/attempt.ts";
import { runWorker } from "../client/worker/index.ts";
import { ImageDetails } from "../core/build.ts";
import type { BuildTask } from "../core/jobs.ts";
import { cachedOwners, forgetOwner } from "./cache.ts";
import { buildImage, type ExtraFile } from "./index.ts";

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
  return { outcome: "built", runDefaults: image.run, details: ImageDetails.parse(image) };
};

await runWorker("build", work, undefined, { cachedOwners, forgetOwner });
