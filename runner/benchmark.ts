/** A run, by the method of docs/method.md. This gathers its machine and targets, and driver/ takes its samples. */

import type { Environment, RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Result } from "../core/result.ts";
import { DEFAULT_VOLUME_MIB } from "../core/volumes.ts";
import { planCpus, whilePinned, withoutLoad } from "../host/cpus.ts";
import { type Rig, type RigOptions, withRig, withVolumes } from "./boot.ts";
import type { LoadPlace } from "./command/places.ts";
import { prepareSettings } from "./driver/choose.ts";
import { perform } from "./driver/perform.ts";
import { type Listeners, Reporter } from "./driver/reporter.ts";
import { WITH_FIRMWARE } from "./hypervisors/index.ts";
import { type Image, withImage } from "./image.ts";
import { lineUp } from "./lineup.ts";
import { Sampler } from "./sampler.ts";
import { SUITES } from "./suites/index.ts";
import type { LoadTimes } from "./suites/suite.ts";
import type { ForeignFiles } from "./targets/foreign.ts";
import type { VolumeMount } from "./volumes/attach.ts";

export interface BenchmarkOptions
  extends Listeners,
    Omit<RigOptions, "hypervisor" | "memoryMib" | "counted" | "companions" | "secrets"> {
  settings: RunSettings;
  /** The path of a second image. The targets are then `unikernel` and `base`, whatever the settings say. */
  base?: string;
  /** The base's secret variables, in place of `env`. */
  baseEnv?: Environment;
  /** A further target. `settings.foreign` names uploads, and is not read here. */
  foreign?: ForeignFiles;
  /** Added to every HTTP request. These are secrets, like `env`. */
  headers?: Record<string, string>;
  /** Whole seconds. By default, those of the settings, or else those that the server is found to need. */
  load?: LoadTimes;
  /** Where `settings.load` runs. Without it, a run that has such a command is refused. */
  loadPlace?: LoadPlace;
}

/** A new volume for each boot, if the settings ask for one. */
function freshVolumes({ volume, volumeMib }: RunSettings): VolumeMount[] {
  if (volume !== undefined) return [{ source: { sizeMib: volumeMib ?? DEFAULT_VOLUME_MIB }, path: volume }];
  if (volumeMib === undefined) return [];
  throw new UnikilnError(
    "invalid_config",
    "The volume has a size but no path. Say where it is, as in --volume /data.",
  );
}

async function runOn(rig: Rig, base: Image | undefined, options: BenchmarkOptions): Promise<Result> {
  const { settings, baseEnv, foreign, load, loadPlace } = options;
  const { suite, pairs, forms: [form] = [] } = settings;
  const entrants = await lineUp(rig, settings.targets, { foreign, base, baseEnv });
  const usual = planCpus(undefined, undefined, rig.machine.cpus);
  const cpus = suite && SUITES[suite].isSelfTimed ? withoutLoad(usual, rig.machine.cpus) : usual;
  const setup = {
    rig,
    entrants,
    targets: entrants.map(({ name }) => name),
    cpus,
    settings,
    sampler: new Sampler(entrants, cpus, form === undefined ? {} : { FORM: form }),
    reporter: new Reporter(options, { suite, pairs, accelerator: rig.machine.accelerator }, entrants.length),
  };
  // This process times the console and makes the first request, so it keeps off the guest's processors.
  return whilePinned(cpus.generator, () => perform(setup, { load, loadPlace, foreign: foreign?.name }));
}

/** If a sample fails after others were taken, it rejects with a `PartialRunError`, which holds those. */
export function benchmark(given: BenchmarkOptions): Promise<Result> {
  const { base, baseEnv, foreign, headers = {} } = given;
  const settings = { ...given.settings, headers: { ...given.settings.headers, ...headers } };
  const options = { ...given, settings };
  const { suite, pairs, targets, memoryMib, companions } = settings;
  options.onProgress?.({ stage: "preparing", suite, done: 0, total: pairs * targets.length });
  // A server may print the token of `Bearer TOKEN` alone.
  const tokens = Object.values(headers).flatMap((value) => [value, value.replace(/^\S+ +/, "")]);
  const secrets = [...tokens, ...Object.values(baseEnv ?? {})];
  const hypervisor = foreign && !foreign.kernel ? WITH_FIRMWARE : settings.hypervisor;
  const counted = settings.measure === "instructions";

  return withRig({ ...options, hypervisor, memoryMib, counted, companions, secrets }, (usual) => {
    const rig = { ...usual, hypervisor: (foreign && usual.hypervisor.forForeign) ?? usual.hypervisor };
    const prepared = { ...options, settings: prepareSettings(settings, rig.image) };
    const volumes = freshVolumes(prepared.settings);
    return withVolumes(rig, volumes, (own) => {
      if (base === undefined) return runOn(own, undefined, prepared);
      return withImage(base, (image) =>
        withVolumes({ ...rig, image }, volumes, (other) => runOn(own, other.image, prepared)),
      );
    });
  });
}
