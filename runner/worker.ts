/** The runner's process: `benchmark` on each job's image. */
import { runWorker } from "../client/worker/index.ts";
import { RunSettings } from "../core/config.ts";
import { benchmark } from "./index.ts";

await runWorker("run", async ({ image, settings, env }, job) => {
  const result = await benchmark({
    image: await job.fetch(image),
    settings: RunSettings.parse(settings),
    env,
    signal: job.signal,
    onLog: job.log,
    onProgress: job.progress,
  });
  return { outcome: "measured", result };
});
