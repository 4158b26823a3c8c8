/** Builds an input and benchmarks it on this machine, with no service. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BuildRequest, buildImage } from "../builder/index.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Result } from "../core/result.ts";
import { startChild } from "../host/child.ts";
import { type BenchmarkOptions, benchmark, setupCommandsOf } from "../runner/index.ts";
import { note } from "../client/terminal.ts";

export interface MeasureOptions extends Omit<BenchmarkOptions, "image" | "settings"> {
  /** Each overrides what the input says. */
  settings: Partial<RunSettings>;
}

/** Builds the targets that set-up leaves out. It is quick for those that are built already. */
async function setUpTargets({ targets }: RunSettings, signal: AbortSignal | undefined): Promise<void> {
  for (const [name, command] of setupCommandsOf(targets)) {
    const { exitCode } = await startChild(command, { stdout: 2, stderr: 2, signal }).exited;
    if (exitCode !== 0)
      throw new UnikilnError("missing_tool", `The ${name} kernel was not built, for the reason above.`);
  }
}

/** Builds once. `work` may then measure the image as often as it likes, each time with further settings. */
export async function withMeasurer<T>(
  request: Omit<BuildRequest, "output">,
  options: MeasureOptions,
  work: (measure: (more?: Partial<RunSettings>) => Promise<Result>) => Promise<T>,
): Promise<T> {
  const { signal, onLog = note } = options;
  const folder = await mkdtemp(join(tmpdir(), "unikiln-bench-"));
  try {
    const image = await buildImage({
      ...request,
      workload: options.settings,
      guests: { env: options.env, headers: options.headers },
      output: join(folder, "image"),
      log: onLog,
      signal,
    });
    const settings = RunSettings.parse({ ...image.run, ...options.settings });
    await setUpTargets(settings, signal);
    return await work((more) =>
      benchmark({ ...options, image: image.path, settings: { ...settings, ...more }, onLog }),
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export function measure(request: Omit<BuildRequest, "output">, options: MeasureOptions): Promise<Result> {
  return withMeasurer(request, options, (once) => once());
}
