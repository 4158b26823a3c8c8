/** The steps of a run, in order. What is measured, and how often, is fixed before the first sample. */
import { UnikilnError } from "../../core/errors.ts";
import type { Result } from "../../core/result.ts";
import { checkForeign, checkNetwork, checkProfile } from "../checks.ts";
import { environmentOf } from "../facts.ts";
import { isGuestFailure } from "../guest/failures.ts";
import { series } from "../samples.ts";
import { checkSnapshots } from "../snapshot/sample.ts";
import { SUITES } from "../suites/index.ts";
import type { LoadTimes, Workload } from "../suites/suite.ts";
import { loadTimesOf, requestOf, timeoutOf } from "../workload.ts";
import { chooseSuite } from "./choose.ts";
import { planCount, takeCounts } from "./counted.ts";
import { withProfiles } from "./profiles.ts";
import { type Findings, resultOf } from "./result.ts";
import type { Run, Setup } from "./run.ts";
import { isPaired, settleTiming, takeTimes, timedSteps } from "./timed.ts";

/** A run that failed after it had taken some samples. Its code, message and console are those of the failure. */
export class PartialRunError extends UnikilnError {
  constructor(
    failure: UnikilnError,
    readonly result: Result,
  ) {
    super(failure.code, failure.message, { console: failure.console, cause: failure });
  }
}

interface Extras extends Pick<Workload, "loadPlace"> {
  /** Fixes the times of a server's load. */
  load?: LoadTimes;
  /** The name of another system's image among the targets. */
  foreign?: string;
}

async function settle(setup: Setup, { load, loadPlace }: Extras): Promise<Run> {
  const { rig, settings, entrants, cpus, reporter } = setup;
  checkNetwork(rig, settings.suite, settings);
  if (settings.profile) checkProfile(rig, entrants);
  const { accelerator, memoryMib } = rig.machine;
  reporter.log(`Using ${accelerator.toUpperCase()} and ${memoryMib} MiB a guest. ${rig.acceleratorReason}`);

  const { suiteName, port, protocol } = await chooseSuite(setup);
  reporter.facts.suite = suiteName;
  const suite = SUITES[suiteName].adapt?.(settings) ?? SUITES[suiteName];
  const workload = {
    endpoint: port === undefined ? undefined : { port, ...requestOf(suite, { ...settings, protocol }) },
    timeoutSeconds: timeoutOf(settings),
    load: load ?? loadTimesOf(suite, settings),
    generatorCpus: cpus.generator,
    guestCpus: cpus.guest,
    settings,
    loadPlace,
  };
  if (suite.beforeSnapshot) checkSnapshots(entrants, workload);
  checkForeign(suite, workload, entrants);
  return { ...setup, suiteName, suite, workload, failures: [], warnings: [] };
}

/** Adds to `findings` as it goes, so that a failure keeps what came before it. */
async function takeSamples(run: Run, findings: Findings): Promise<void> {
  const { suite, targets, sampler, reporter } = run;
  const { timed, count } = findings;
  if (timed) {
    timed.timing = await settleTiming(run, findings.hasOwnTimes);
    if (timed.timing)
      run.workload.load = {
        warmUpSeconds: timed.timing.warmUpSeconds,
        measureSeconds: timed.timing.windowSeconds,
      };
    if (isPaired(suite)) reporter.headline = () => series(suite.metrics[0], targets, sampler.samples);
  } else if (count) {
    reporter.headline = () => series(count.spec, targets, count.sampler.samples);
  }
  reporter.begin((timed ? timedSteps(run) : 0) + (count ? count.pairs * count.targets.length : 0));
  if (timed) Object.assign(timed, await takeTimes(run));
  try {
    if (count) await takeCounts(run, count);
  } catch (error) {
    // The times stand without the count that was to go beside them.
    if (!timed || !isGuestFailure(error)) throw error;
    run.failures.push(new UnikilnError(error.code, `The count of instructions failed. ${error.message}`));
  }
  reporter.finish();
}

export async function perform(setup: Setup, extras: Extras): Promise<Result> {
  const { load, foreign } = extras;
  const run = await settle(setup, extras);
  const findings: Findings = {
    count: planCount(run),
    timed: run.settings.measure === "instructions" ? undefined : {},
    environment: await environmentOf(run.rig, run.suite, run.entrants),
    hasOwnTimes: load !== undefined,
    foreign,
  };
  try {
    await takeSamples(run, findings);
  } catch (error) {
    const samples = [...run.sampler.samples, ...(findings.count?.sampler.samples ?? [])];
    const hasValues = samples.some(({ values }) => Object.keys(values).length > 0);
    if (!hasValues || !(error instanceof UnikilnError) || error.code === "cancelled") throw error;
    throw new PartialRunError(error, await resultOf(run, { ...findings, partial: true }));
  }
  return withProfiles(run, await resultOf(run, findings), findings.count);
}
