/** Benchmarks an input on this machine, with no service. It is built first, unless it is an image already. */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type BuildRequest, type BuiltImage, buildImage } from "../builder/index.ts";
import { readConfig } from "../client/config/config-file.ts";
import { parseInput } from "../client/config/input.ts";
import { note } from "../client/terminal.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Result } from "../core/result.ts";
import { overlay } from "../core/settings/index.ts";
import { startChild } from "../host/child.ts";
import {
  type BenchmarkOptions,
  benchmark,
  isImage,
  type LoadPlace,
  onThisMachine,
  PartialRunError,
  setupCommandsOf,
  withSandboxOf,
} from "../runner/index.ts";

export interface MeasureOptions extends Omit<BenchmarkOptions, "image" | "settings"> {
  /** Each overrides what the input says. */
  settings: Partial<RunSettings>;
  /** An input among whose files the load command is confined, as on a service. */
  loadFrom?: string;
}

/** Builds the targets that set-up leaves out. It is quick for those that are built already. */
async function setUpTargets({ targets }: RunSettings, signal: AbortSignal | undefined): Promise<void> {
  for (const [name, command] of setupCommandsOf(targets)) {
    const { exitCode } = await startChild(command, { stdout: 2, stderr: 2, signal }).exited;
    if (exitCode !== 0)
      throw new UnikilnError("missing_tool", `The ${name} kernel was not built, for the reason above.`);
  }
}

type Request = Omit<BuildRequest, "output">;
type Measurable = Pick<BuiltImage, "path" | "run">;

/** An image does not hold its unikiln.yaml, so how to measure it comes from `--config` and from flags. */
function builtAlready(
  path: string,
  { files = [], secrets = {}, settings = {}, configPath }: Request,
): Measurable {
  const given = [...files, ...Object.values(secrets), ...Object.values(settings)];
  if (given.some((value) => value !== undefined)) {
    const remedy = "Leave those out, or give the input that it was built from.";
    throw new UnikilnError(
      "invalid_config",
      `${path} is an image already, so its arguments, files and other build settings cannot change. ${remedy}`,
    );
  }
  return { path, run: configPath === undefined ? {} : readConfig(configPath).run };
}

/** Gives `work` the input's image, and what the input says about measuring it. One that was built for this is then removed. */
export async function withImageOf<T>(
  request: Request,
  { settings, env, headers, signal, onLog = note }: MeasureOptions,
  work: (image: Measurable) => Promise<T>,
): Promise<T> {
  const { input } = request;
  if ("path" in input && (await isImage(input.path))) return work(builtAlready(input.path, request));
  const folder = await mkdtemp(join(tmpdir(), "unikiln-bench-"));
  try {
    const output = join(folder, "image");
    const guests = { env, headers };
    return await work(
      await buildImage({ ...request, workload: settings, guests, output, log: onLog, signal }),
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function withLoadPlace<T>(
  { registries }: Request,
  { loadFrom, signal, onLog }: MeasureOptions,
  work: (place: LoadPlace) => Promise<T>,
): Promise<T> {
  if (loadFrom === undefined) return work(onThisMachine);
  const request = { input: parseInput(loadFrom), registries };
  return withImageOf(request, { settings: {}, signal, onLog }, ({ path }) => withSandboxOf(path, work));
}

/** Builds once. `work` may then measure the image as often as it likes, each time with further settings. */
export function withMeasurer<T>(
  request: Request,
  options: MeasureOptions,
  work: (measure: (more?: Partial<RunSettings>) => Promise<Result>) => Promise<T>,
): Promise<T> {
  const { signal, onLog = note } = options;
  return withImageOf(request, options, async (image) => {
    const settings = RunSettings.parse(overlay([image.run, options.settings]));
    await setUpTargets(settings, signal);
    return withLoadPlace(request, options, (loadPlace) =>
      work((more) =>
        benchmark({ ...options, image: image.path, settings: { ...settings, ...more }, loadPlace, onLog }),
      ),
    );
  });
}

/** If the run fails after it has taken some samples, `show` gets those before the failure is passed on. */
export async function withPartialResult(
  show: (partial: Result) => void,
  run: Promise<Result>,
): Promise<Result> {
  try {
    return await run;
  } catch (error) {
    if (error instanceof PartialRunError) show(error.result);
    throw error;
  }
}

export function measure(request: Request, options: MeasureOptions): Promise<Result> {
  return withMeasurer(request, options, (once) => once());
}
