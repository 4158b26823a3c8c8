/** Builds an input and benchmarks it on this machine, with no service. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BuildRequest, buildImage } from "../builder/index.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Result } from "../core/result.ts";
import { startChild } from "../host/child.ts";
import { type BenchmarkOptions, BUILD_TUNED_LINUX, benchmark } from "../runner/index.ts";
import { note } from "../client/terminal.ts";

export interface MeasureOptions extends Omit<BenchmarkOptions, "image" | "settings"> {
  /** Each overrides what the input says. */
  settings: Partial<RunSettings>;
}

/** Quick when it is built already. */
async function buildTunedLinux(signal: AbortSignal | undefined): Promise<void> {
  const [, ...args] = BUILD_TUNED_LINUX;
  const { exitCode } = await startChild([process.execPath, ...args], { stdout: 2, stderr: 2, signal }).exited;
  if (exitCode !== 0)
    throw new UnikilnError("missing_tool", "The linux-tuned kernel was not built, for the reason above.");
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
    if (settings.targets.includes("linux-tuned")) await buildTunedLinux(signal);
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
