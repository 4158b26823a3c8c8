/** The runner's process: `benchmark` on each job's image. */
import { runWorker } from "../client/worker/index.ts";
import { RunSettings } from "../core/config.ts";
import { benchmark } from "./index.ts";

await runWorker("run", async ({ image, base, settings, uploads = {}, env, headers }, job) => {
  // The runner reads these as paths, so nothing of the settings' own may pass.
  const pathOf = async (id: string | undefined): Promise<string | undefined> => {
    const file = id === undefined ? undefined : uploads[id.toLowerCase()];
    return file && job.fetch(file);
  };
  const { foreign } = settings;
  const result = await benchmark({
    image: await job.fetch(image),
    base: base && (await job.fetch(base)),
    foreign: foreign && {
      ...foreign,
      kernel: await pathOf(foreign.kernel),
      initrd: await pathOf(foreign.initrd),
      disk: await pathOf(foreign.disk),
    },
    settings: RunSettings.parse(settings),
    env,
    headers,
    signal: job.signal,
    onLog: job.log,
    onProgress: job.progress,
  });
  return { outcome: "measured", result };
});
