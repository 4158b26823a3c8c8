/**
 * A run, by the method of docs/method.md. What is measured and how often is fixed before the first sample,
 * and only a sample that other processes disturbed is taken again.
 */
import type { Environment, RunSettings, SuiteName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Profile } from "../core/profile.ts";
import type { Progress, Result, Timing } from "../core/result.ts";
import { MIN_PAIRS } from "../core/statistics.ts";
import {
  describeTimeLeft,
  describeTiming,
  formatValue,
  NESTED_WARNING,
  targetLabel,
} from "../core/summary.ts";
import { type CpuPlan, planCpus, whilePinned } from "../host/cpus.ts";
import { type Rig, type RigOptions, withRig } from "./boot.ts";
import { checkForeign, checkNetwork, checkProfile } from "./checks.ts";
import { awaitQuiet } from "./contention.ts";
import { discoverPort } from "./discover.ts";
import { environmentOf, imageSize } from "./facts.ts";
import { mergeCompatibility } from "./guest/compatibility.ts";
import { isGuestFailure } from "./guest/failures.ts";
import type { Guest } from "./guest/guest.ts";
import { withImage } from "./image.ts";
import { type Entrant, lineUp } from "./lineup.ts";
import { takeProfile } from "./profile/index.ts";
import { Retakes } from "./retakes.ts";
import { Sampler } from "./sampler.ts";
import { differencesOf, disturbancesOf, metricsOf, schedule, series, warningsOf } from "./samples.ts";
import { settleRouter } from "./suites/firewall.ts";
import { SUITES } from "./suites/index.ts";
import {
  type Lab,
  type LoadTimes,
  type Measurement,
  type Suite,
  versionOf,
  type Workload,
} from "./suites/suite.ts";
import type { ForeignFiles } from "./targets/foreign.ts";
import { Tracker } from "./tracker.ts";
import { findTiming, timingWarnings } from "./warm-up.ts";
import {
  describeRequest,
  isStandard,
  loadTimesOf,
  requestOf,
  timeoutOf,
  unusedSettings,
} from "./workload.ts";

export interface BenchmarkOptions
  extends Omit<RigOptions, "hypervisor" | "memoryMib" | "companions" | "secrets"> {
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
  /** One line at a time, with no newline. */
  onLog?: (line: string) => void;
  onProgress?: (progress: Progress) => void;
}

export function benchmark(options: BenchmarkOptions): Promise<Result> {
  const { base, baseEnv, foreign, headers = {} } = options;
  const settings = { ...options.settings, headers: { ...options.settings.headers, ...headers } };
  const { suite, pairs, targets, memoryMib, companions } = settings;
  options.onProgress?.({ stage: "preparing", suite, done: 0, total: pairs * targets.length });
  // A server may print the token of `Bearer TOKEN` alone.
  const tokens = Object.values(headers).flatMap((value) => [value, value.replace(/^\S+ +/, "")]);
  const secrets = [...tokens, ...Object.values(baseEnv ?? {})];
  // Only a PC has the firmware to boot a disk.
  const hypervisor = foreign && !foreign.kernel ? "qemu-q35" : settings.hypervisor;

  return withRig({ ...options, hypervisor, memoryMib, companions, secrets }, (usual) => {
    const rig = { ...usual, hypervisor: (foreign && usual.hypervisor.forForeign) ?? usual.hypervisor };
    const settled = settleRouter(rig.image, settings);
    const cpus = planCpus(undefined, undefined, rig.machine.cpus);
    // This process times the console and makes the first request, so it keeps off the guest's processors.
    const perform = (entrants: Entrant[]): Promise<Result> =>
      whilePinned(cpus.generator, () =>
        new Run(rig, entrants, cpus, { ...options, settings: settled }).perform(),
      );
    if (base === undefined) return lineUp(rig, settled.targets, { foreign }).then(perform);
    return withImage(base, (image) =>
      lineUp(rig, settled.targets, { foreign, base: image, baseEnv }).then(perform),
    );
  });
}

function suiteFor(name: SuiteName, settings: RunSettings): Suite {
  return SUITES[name].adapt?.(settings) ?? SUITES[name];
}

class Run {
  readonly #targets: string[];
  readonly #sampler: Sampler;
  readonly #settings: RunSettings;
  readonly #failures: UnikilnError[] = [];
  readonly #retakes: Retakes;
  #suiteName: SuiteName | undefined;
  #tracker: Tracker;

  constructor(
    private readonly rig: Rig,
    private readonly entrants: Entrant[],
    private readonly cpus: CpuPlan,
    private readonly options: BenchmarkOptions,
  ) {
    const { suite, protocol, pairs, forms: [form] = [] } = options.settings;
    this.#settings = options.settings;
    this.#targets = entrants.map(({ name }) => name);
    this.#sampler = new Sampler(entrants, cpus, form === undefined ? {} : { FORM: form });
    this.#suiteName = suite ?? (protocol === "redis" ? "redis" : undefined);
    this.#tracker = new Tracker(pairs * entrants.length);
    // Where there can be no verdict, a retake gains nothing.
    const isCompared = entrants.length > 1 && pairs >= MIN_PAIRS;
    this.#retakes = new Retakes(isCompared ? pairs * entrants.length : 0, () => awaitQuiet(cpus.guest));
  }

  async perform(): Promise<Result> {
    const settings = this.#settings;
    checkNetwork(this.rig, this.#suiteName, settings);
    if (settings.profile) checkProfile(this.rig, this.#targets);
    const { accelerator, memoryMib } = this.rig.machine;
    this.#log(
      `Using ${accelerator.toUpperCase()} and ${memoryMib} MiB a guest. ${this.rig.acceleratorReason}`,
    );

    const port = await this.#findPort();
    this.#suiteName ??= port === undefined ? "run" : "http";
    const suite = suiteFor(this.#suiteName, settings);
    const planned: Workload = {
      endpoint: port === undefined ? undefined : { port, ...requestOf(suite, settings) },
      timeoutSeconds: timeoutOf(settings),
      load: this.options.load ?? loadTimesOf(suite, settings),
      generatorCpus: this.cpus.generator,
      guestCpus: this.cpus.guest,
      settings,
    };
    if (this.options.foreign) checkForeign(suite, planned);
    const environment = await environmentOf(this.rig, suite, this.entrants);
    const timing = await this.#findTiming(suite, planned);
    const workload = timing
      ? { ...planned, load: { warmUpSeconds: timing.warmUpSeconds, measureSeconds: timing.windowSeconds } }
      : planned;

    const steps =
      (suite.measure || suite.stages ? settings.pairs : 0) + (suite.exploration?.steps(settings) ?? 0);
    this.#tracker = new Tracker(steps * this.#targets.length);
    this.#progress("sampling");
    const { measure, stages, exploration } = suite;
    if (measure) {
      const work = (guest: Guest): Promise<Measurement> => measure(guest, workload);
      await this.#takePairs(suite, (pair, target) =>
        suite.comparesOutput
          ? this.#sampler.sampleWithOutput(pair, target, work)
          : this.#sampler.sample(pair, target, work),
      );
    } else if (stages) {
      await this.#takePairs(suite, (pair, target) =>
        this.#sampler.sampleInStages(pair, target, stages(this.#sampler.entrant(target), workload)),
      );
    }
    const found = await exploration?.explore(this.#lab(), workload);
    if (
      this.#failures.length === this.#targets.length &&
      !found?.sweep?.some(({ points }) => points.length > 0)
    )
      throw this.#failures[0];
    if (exploration) {
      this.#tracker.finish();
      this.#progress("sampling");
    }

    const profile = settings.profile ? await this.#profile(suite, workload) : undefined;
    const { samples } = this.#sampler;
    const hosted = this.entrants.filter(({ target }) => target.kind === "hosted").map(({ name }) => name);
    const unemulated = accelerator === "tcg" ? hosted : [];
    const differences = differencesOf(this.#targets, samples, settings.allowDifference ?? false);
    const paired =
      measure || stages ? metricsOf(suite.metrics, this.#targets, samples, { unemulated, differences }) : [];
    const publicWarnings = [
      ...(environment.nested ? [NESTED_WARNING] : []),
      ...(timing ? timingWarnings(timing) : []),
      ...this.#warnings(suite),
    ];
    return {
      suite: this.#suiteName,
      suiteVersion: versionOf(suite),
      standard: !this.options.load && isStandard(suite, settings, workload.endpoint),
      targets: this.#targets,
      foreign: this.options.foreign?.name,
      environment,
      metrics: [...paired, ...(found?.metrics ?? []), await imageSize(this.entrants)],
      differences: differences.length > 0 ? differences : undefined,
      timing,
      sweep: found?.sweep,
      profile,
      port,
      request: workload.endpoint && describeRequest(workload.endpoint),
      warnings: [...this.#failures.map(({ message }) => message), ...publicWarnings],
      publicWarnings,
      compatibility: this.#targets.includes("unikernel")
        ? mergeCompatibility(
            samples.filter(({ raw }) => raw.target === "unikernel").map((it) => it.compatibility),
          )
        : undefined,
      raw: samples.map(({ raw }) => raw),
    };
  }

  async #takePairs(
    suite: Suite,
    take: (pair: number, target: string) => Promise<Measurement>,
  ): Promise<void> {
    const { pairs } = this.#settings;
    const [{ name, label, unit }] = suite.metrics;
    const failed = new Set<string>();
    this.#log(
      `Taking ${pairs} samples of the ${this.#suiteName} suite on each target, each from a fresh boot.`,
    );
    for (const { pair, target } of schedule(this.#targets, pairs)) {
      if (failed.has(target)) {
        this.#tracker.skip(1);
        continue;
      }
      try {
        const value = (await this.#takeUndisturbed(suite, () => take(pair, target))).values[name];
        const figure = value === undefined ? "not measured" : formatValue(value, unit);
        this.#step(`Pair ${pair + 1} of ${pairs}, ${targetLabel(target)}, ${label}: ${figure}`);
      } catch (error) {
        if (!suite.outlivesFailures || !isGuestFailure(error)) throw error;
        failed.add(target);
        this.#failures.push(error);
        this.#step(error.message);
      }
    }
  }

  async #takeUndisturbed(suite: Suite, take: () => Promise<Measurement>): Promise<Measurement> {
    const { samples } = this.#sampler;
    const count = samples.length;
    for (let retaken = 0; ; retaken++) {
      const measurement = await take();
      const disturbances = disturbancesOf(samples.slice(count), suite.metrics);
      if (!(await this.#retakes.allow(disturbances, retaken))) return measurement;
      samples.length = count;
      this.#log("Other processes disturbed a sample, so it is taken again.");
    }
  }

  /** Absent if the suite loads no server. */
  async #findTiming(suite: Suite, workload: Workload): Promise<Timing | undefined> {
    const { loader } = suite;
    if (!loader) return undefined;
    const { warmUpSeconds, measureSeconds: windowSeconds } = workload.load;
    const { settings } = workload;
    if (this.options.load || (settings.warmUpSeconds && settings.durationSeconds))
      return { warmUpSeconds, windowSeconds, unsettled: [] };
    this.#progress("discovering");
    const timing = await findTiming(this.#targets, windowSeconds, settings, async (target, search) => {
      this.#log(`${targetLabel(target)}: loading the server until its rate is steady.`);
      try {
        return await this.#sampler.boot(this.#sampler.entrant(target), {}, async (guest) =>
          search(await loader(guest, workload)),
        );
      } catch (error) {
        // The target's first sample will fail too, and void only its own comparison.
        if (!suite.outlivesFailures || !isGuestFailure(error)) throw error;
        return undefined;
      }
    });
    this.#log(describeTiming(timing));
    return timing;
  }

  /** The figures stand even if this fails. */
  async #profile(suite: Suite, workload: Workload): Promise<Profile | undefined> {
    this.#log("Booting the unikernel twice more, for its profile.");
    try {
      return await takeProfile(this.#sampler, this.#sampler.entrant("unikernel"), suite, workload);
    } catch (error) {
      if (!isGuestFailure(error)) throw error;
      this.#failures.push(new UnikilnError(error.code, `There is no profile. ${error.message}`));
      return undefined;
    }
  }

  #lab(): Lab {
    return {
      targets: this.#targets,
      memoryMib: this.rig.machine.memoryMib,
      isHosted: (name) => this.#sampler.entrant(name).target.kind === "hosted",
      tooLittleMib: async (name) => {
        const { target, rig } = this.#sampler.entrant(name);
        return (await target.tooLittleMib?.(rig.image)) ?? target.leastMemoryMib(rig.image) - 1;
      },
      trial: (target, trial, work) => this.#sampler.trial(target, trial, work),
      step: (line) => this.#step(line),
      skip: (steps) => this.#tracker.skip(steps),
    };
  }

  #warnings(suite: Suite): string[] {
    const { guest, generator } = this.cpus;
    const { cpus, accelerator } = this.rig.machine;
    const unused = unusedSettings(suite, this.#settings);
    return [
      ...warningsOf(this.#targets, this.#sampler.samples),
      this.#retakes.count > 0 &&
        `Samples that were taken again, as other processes had disturbed them: ${this.#retakes.count}.`,
      accelerator === "xen" && "Xen chose the guest's processors, which it may have shared with the load.",
      guest.some((cpu) => generator.includes(cpu)) &&
        "This machine has too few processors: the guest shared one with the runner and its load.",
      guest.length < cpus && `The guest's ${cpus} vCPUs took turns on ${guest.length} of this machine's.`,
      unused.length > 0 &&
        `The ${this.#suiteName} suite has no use for these settings: ${unused.join(", ")}.`,
    ].filter((warning) => warning !== false);
  }

  async #findPort(): Promise<number | undefined> {
    const [settings, name] = [this.#settings, this.#suiteName];
    const server = name ? SUITES[name].server : "optional";
    if (server === "unused") return undefined;
    if (settings.port !== undefined) return settings.port;
    this.#progress("discovering");
    this.#log("Booting once to see what the program does.");
    const request = requestOf(name && SUITES[name], settings);
    const question = {
      request,
      timeoutSeconds: timeoutOf(settings),
      mayEnd: server === "optional",
      choosesSuite: !name,
    };
    try {
      const first = this.#sampler.entrant(this.#targets[0] ?? "");
      const found = await this.#sampler.boot(first, { reportListeners: true }, (guest) =>
        discoverPort(guest, question),
      );
      const protocol = request.protocol === "redis" ? "Redis's protocol" : "HTTP";
      this.#log(
        found === undefined
          ? "The program runs to an end."
          : `The program serves ${protocol} on port ${found}.`,
      );
      return found;
    } catch (error) {
      // The boot suite takes a server of any protocol.
      if (name !== "boot" || !(error instanceof UnikilnError) || error.code !== "bad_response") throw error;
      this.#log(`Its first answer is not measured. ${error.message}`);
      return undefined;
    }
  }

  #log(line: string): void {
    this.options.onLog?.(line);
  }

  #step(line: string): void {
    this.#tracker.advance();
    const left = this.#tracker.secondsLeft(this.#targets.length);
    this.#log(left ? `${line} (${describeTimeLeft(left)})` : line);
    this.#progress("sampling");
  }

  #progress(stage: Progress["stage"]): void {
    const suite = this.#suiteName && suiteFor(this.#suiteName, this.#settings);
    this.options.onProgress?.({
      stage,
      suite: this.#suiteName,
      accelerator: this.rig.machine.accelerator,
      done: this.#tracker.done,
      total: this.#tracker.total,
      pairs: this.#settings.pairs,
      secondsLeft: this.#tracker.secondsLeft(this.#targets.length),
      headline:
        suite &&
        (suite.measure ?? suite.stages) &&
        series(suite.metrics[0], this.#targets, this.#sampler.samples),
    });
  }
}
