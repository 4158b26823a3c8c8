/** The runner's process: `benchmark` on each job's image. */

import { runWorker, type Work } from "../client/worker/index.ts";
import type { Abilities } from "../client/worker/presence.ts";
import { DEFAULT_HYPERVISOR, RunSettings } from "../core/config.ts";
import type { RunTask } from "../core/jobs.ts";
import { benchmark, chooseAccelerator, offeredHypervisors, PartialRunError, withSandboxOf } from "./index.ts";

async function abilities(): Promise<Abilities> {
  // A machine that cannot make the trial still joins, and each of its runs then fails with the remedy.
  try {
    return { hypervisors: await offeredHypervisors(), accelerator: (await chooseAccelerator()).accelerator };
  } catch (error) {
    console.error(String(error));
    return { hypervisors: [DEFAULT_HYPERVISOR], accelerator: null };
  }
}

const measure: Work<RunTask> = async (
  { image, base, loadImage, settings, uploads = {}, env, baseEnv, headers },
  job,
) => {
  // The runner reads these as paths, so nothing of the settings' own may pass.
  const pathOf = async (id: string | undefined): Promise<string | undefined> => {
    const file = id === undefined ? undefined : uploads[id.toLowerCase()];
    return file && job.fetch(file);
  };
  const { foreign } = settings;
  const options = {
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
    baseEnv,
    headers,
    signal: job.signal,
    onLog: job.log,
    onProgress: job.progress,
  };
  const result = await (loadImage
    ? withSandboxOf(await job.fetch(loadImage), (loadPlace) => benchmark({ ...options, loadPlace }))
    : benchmark(options));
  return { outcome: "measured", result };
};

/** A run that fails keeps the samples that it had taken. */
const keepingSamples: Work<RunTask> = (task, job) =>
  measure(task, job).catch((error: unknown) => {
    if (!(error instanceof PartialRunError) || job.signal.aborted) throw error;
    const { code, message, console, result } = error;
    return { outcome: "failed", error: { code, message, console }, partial: result };
  });

await runWorker("run", keepingSamples, abilities);
