import { join } from "node:path";
import { buildImage } from "../../builder/index.ts";
import { RunSettings } from "../../core/config.ts";
import { Result } from "../../core/result.ts";
import { benchmark } from "../index.ts";
import { folder } from "./fixtures.ts";

let images = 0;

/** One sample on each target: too few for a verdict, but enough to see what a suite does. `build` may name a catalog entry. */
export async function sampleOf(build, settings = {}, options = {}) {
  const request = typeof build === "string" ? { input: { catalog: build } } : build;
  const image = await buildImage({ ...request, output: join(folder, `sample-${images++}.img`) });
  const all = RunSettings.parse({
    ...image.run,
    targets: ["unikernel"],
    measure: "time",
    timeoutSeconds: 180,
    ...settings,
  });
  return Result.parse(
    await benchmark({ image: image.path, settings: { ...all, pairs: settings.pairs ?? 1 }, ...options }),
  );
}

/** A metric's first sample on a target. */
export function figure({ metrics }, name, target = "unikernel") {
  return metrics.find((metric) => metric.name === name)?.samples[target]?.[0];
}
