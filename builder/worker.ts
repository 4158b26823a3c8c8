/** The builder's process: `buildImage` on each job's files. */
import { join } from "node:path";
import { runWorker } from "../client/worker/index.ts";
import { ImageDetails } from "../core/build.ts";
import { buildImage, type ExtraFile } from "./index.ts";

await runWorker("build", async ({ input, files, project, ...task }, job) => {
  const extra: ExtraFile[] = [];
  for (const { file, path } of files) extra.push({ host: await job.fetch(file), guest: path });
  const image = await buildImage({
    input: "file" in input ? { path: await job.fetch(input.file), name: input.name } : input,
    files: extra,
    settings: task.settings,
    workload: task.workload,
    secrets: task.secrets,
    registries: task.registries,
    untrusted: true,
    owner: project,
    output: join(job.folder, "image"),
    scratch: job.folder,
    signal: job.signal,
    log: job.log,
  });
  await job.sendImage(image.path);
  return { outcome: "built", runDefaults: image.run, details: ImageDetails.parse(image) };
});
