/** The runner's process: `benchmark` on each job's image. */
import { runWorker } from "../client/worker/index.ts";
import { RunSettings } from "../core/config.ts";
import { benchmark } from "./index.ts";

await runWorker("run", async ({ image, base, settings, env, headers }, job) => {
  const result = await benchmark({
    image: await job.fetch(image),
    base: base && (await job.fetch(base)),
    settings: RunSettings.parse(settings),
    env,
    headers,
    signal: job.signal,
    onLog: job.log,
    onProgress: job.progress,
  });
  return { outcome: "measured", result };
});
