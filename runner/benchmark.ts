/**
 * A run, by the method of docs/method.md. What is measured and how often is fixed before the first sample,
 * and a sample that fails ends the run: nothing is retried.
 */
import { describeUnimplemented } from "../core/compatibility.ts";
import type { RunSettings, SuiteName, TargetName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Progress, Result } from "../core/result.ts";
import { formatValue, targetLabel } from "../core/summary.ts";
import { busyMs, type CpuPlan, planCpus, whilePinned } from "../host/cpus.ts";
import { boot, type Rig, type RigOptions, requireMemory, withRig } from "./boot.ts";
import { discoverPort } from "./discover.ts";
import { environmentOf, imageSize } from "./facts.ts";
import { compatibilityOf, mergeCompatibility } from "./guest/compatibility.ts";
import type { Guest } from "./guest/guest.ts";
import { metricsOf, type Sample, schedule, series, warningsOf } from "./samples.ts";
import { SUITES } from "./suites/index.ts";
import type { LoadTimes, Suite, Workload } from "./suites/suite.ts";

export interface BenchmarkOptions extends Omit<RigOptions, "memoryMib"> {
  settings: RunSettings;
  /** Whole seconds. By default, the standard ones. */
  load?: LoadTimes;
  /** One line at a time, with no newline. */
  onLog?: (line: string) => void;
  onProgress?: (progress: Progress) => void;
}

const DEFAULT_TIMEOUT_SECONDS = 30;
const STANDARD_LOAD: LoadTimes = { warmUpSeconds: 1, measureSeconds: 3 };

export function benchmark(options: BenchmarkOptions): Promise<Result> {
  const { settings, onProgress } = options;
  onProgress?.({
    stage: "preparing",
    suite: settings.suite,
    done: 0,
    total: settings.pairs * settings.targets.length,
  });
  return withRig({ ...options, memoryMib: settings.memoryMib }, (rig) => {
    const cpus = planCpus();
    // This process times the console and makes the first request, so it keeps off the guest's processors.
    return whilePinned(cpus.generator, () => new Run(rig, cpus, options).perform());
  });
}

class Run {
  readonly #samples: Sample[] = [];
  constructor(
    private readonly rig: Rig,
    private readonly cpus: CpuPlan,
    private readonly options: BenchmarkOptions,
  ) {}

  async perform(): Promise<Result> {
    const { targets, pairs, path } = this.options.settings;
    this.#check();
    const { accelerator, memoryMib } = this.rig.machine;
    this.#log(
      `Using ${accelerator.toUpperCase()} and ${memoryMib} MiB a guest. ${this.rig.acceleratorReason}`,
    );

    const port = await this.#findPort();
    const name = this.options.settings.suite ?? (port === undefined ? "run" : "http");
    const suite = SUITES[name];
    const environment = await environmentOf(this.rig, suite, targets);
    const workload: Workload = {
      endpoint: port === undefined ? undefined : { port, path },
      timeoutSeconds: this.#timeoutSeconds,
      load: this.options.load ?? STANDARD_LOAD,
      generatorCpus: this.cpus.generator,
    };

    this.#log(`Taking ${pairs} samples of the ${name} suite on each target, each from a fresh boot.`);
    this.#progress("sampling", name);
    for (const { pair, target } of schedule(targets, pairs)) {
      const sample = await this.#boot(target, false, (guest) =>
        this.#sample(guest, suite, workload, { pair, target }),
      );
      this.#samples.push(sample);
      const [{ name: headline, label, unit }] = suite.metrics;
      this.#log(
        `Pair ${pair + 1} of ${pairs}, ${targetLabel(target)}, ${label}: ${formatValue(sample.values[headline] ?? 0, unit)}`,
      );
      this.#progress("sampling", name);
    }

    const sharesCore = this.cpus.guest.some((cpu) => this.cpus.generator.includes(cpu));
    return {
      suite: name,
      targets,
      environment,
      metrics: [...metricsOf(suite.metrics, targets, this.#samples), await imageSize(this.rig, targets)],
      port,
      warnings: [
        ...warningsOf(targets, this.#samples),
        ...(sharesCore
          ? ["This machine has one processor, which the guest shared with the runner and its load."]
          : []),
      ],
      compatibility: targets.includes("unikernel")
        ? mergeCompatibility(this.#samples.map(({ compatibility }) => compatibility))
        : undefined,
      raw: this.#samples.map(({ raw }) => raw),
    };
  }

  get #timeoutSeconds(): number {
    return this.options.settings.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
  }

  #check(): void {
    const { targets, suite, port } = this.options.settings;
    for (const target of targets) requireMemory(this.rig, target);
    const server = suite ? SUITES[suite].server : "optional";
    if (
      !this.rig.machine.networked &&
      (server === "required" || (server === "optional" && port !== undefined))
    ) {
      const remedy = "Build it with the network, or use the run or boot suite with no port.";
      throw new UnikilnError(
        "invalid_config",
        `This image has no network, so it cannot serve HTTP. ${remedy}`,
      );
    }
  }

  async #findPort(): Promise<number | undefined> {
    const {
      suite,
      port,
      path,
      targets: [target = "unikernel"],
    } = this.options.settings;
    const server = suite ? SUITES[suite].server : "optional";
    if (server === "unused") return undefined;
    if (port !== undefined) return port;
    this.#progress("discovering", suite);
    this.#log("Booting once to see what the program does.");
    const question = { path, timeoutSeconds: this.#timeoutSeconds, mayEnd: server === "optional" };
    try {
      const found = await this.#boot(target, true, (guest) => discoverPort(guest, question));
      this.#log(
        found === undefined ? "The program runs to an end." : `The program serves HTTP on port ${found}.`,
      );
      return found;
    } catch (error) {
      // A chosen suite that can do without HTTP takes a server of any protocol.
      const isOtherServer = error instanceof UnikilnError && error.code === "bad_response";
      if (!isOtherServer || !suite || server === "required") throw error;
      this.#log(`Its first answer is not measured. ${error.message}`);
      return undefined;
    }
  }

  /** A failure names its target, since the program may work on the other. */
  async #boot<T>(
    target: TargetName,
    reportListeners: boolean,
    work: (guest: Guest) => Promise<T>,
  ): Promise<T> {
    try {
      return await boot(this.rig, target, { cpus: this.cpus.guest, reportListeners }, work);
    } catch (error) {
      if (!(error instanceof UnikilnError) || error.console === undefined) throw error;
      throw new UnikilnError(error.code, `${targetLabel(target)}: ${error.message}`, {
        console: error.console,
        cause: error,
      });
    }
  }

  async #sample(
    guest: Guest,
    suite: Suite,
    workload: Workload,
    slot: { pair: number; target: string },
  ): Promise<Sample> {
    const foreignSoFar = (): number => busyMs(this.cpus.guest) - guest.processorMs();
    const foreignBefore = foreignSoFar();
    const measurement = await suite.measure(guest, workload);
    const compatibility = compatibilityOf(guest.console.reports, (text) => guest.console.redact(text));
    return {
      ...measurement,
      warnings: [...(measurement.warnings ?? []), ...describeUnimplemented(compatibility)],
      compatibility,
      elapsedMs: (performance.now() - guest.launchedAtMs) * this.cpus.guest.length,
      foreignMs: foreignSoFar() - foreignBefore,
      raw: {
        ...slot,
        commands: guest.commands.map((it) => [...it]),
        console: guest.console.text(),
        output: measurement.output ?? "",
      },
    };
  }

  #log(line: string): void {
    this.options.onLog?.(line);
  }

  #progress(stage: Progress["stage"], suite: SuiteName | undefined): void {
    const { targets, pairs } = this.options.settings;
    this.options.onProgress?.({
      stage,
      suite,
      accelerator: this.rig.machine.accelerator,
      done: this.#samples.length,
      total: pairs * targets.length,
      headline: suite && series(SUITES[suite].metrics[0], targets, this.#samples),
    });
  }
}
