/** The timed part of a run. Only a sample that other processes disturbed is ever taken again. */
import type { Result, Timing } from "../../core/result.ts";
import { MIN_PAIRS } from "../../core/statistics.ts";
import { describeTiming, targetLabel } from "../../core/summary.ts";
import { offers } from "../capabilities.ts";
import { awaitQuiet } from "../contention.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { Retakes } from "../retakes.ts";
import type { Slot } from "../sampler.ts";
import { disturbancesOf } from "../samples.ts";
import { sampleRestored } from "../snapshot/sample.ts";
import type { Lab, Measurement, Suite } from "../suites/suite.ts";
import { findTiming } from "../warm-up.ts";
import { takePairs } from "./pairs.ts";
import type { Run } from "./run.ts";

export function isPaired(suite: Suite): boolean {
  return suite.measure !== undefined || suite.stages !== undefined;
}

export function timedSteps({ suite, settings, targets }: Run): number {
  return (
    ((isPaired(suite) ? settings.pairs : 0) + (suite.exploration?.steps(settings) ?? 0)) * targets.length
  );
}

/** Absent if the suite loads no server. With `areGiven`, the workload's times stand as they are. */
export async function settleTiming(run: Run, areGiven: boolean): Promise<Timing | undefined> {
  const { suite, workload, settings, sampler, reporter } = run;
  const { loader } = suite;
  if (!loader) return undefined;
  const { warmUpSeconds, measureSeconds: windowSeconds } = workload.load;
  if (areGiven || (settings.warmUpSeconds && settings.durationSeconds))
    return { warmUpSeconds, windowSeconds, unsettled: [] };
  reporter.discovering();
  const timing = await findTiming(run.targets, windowSeconds, settings, async (target, search) => {
    reporter.log(`${targetLabel(target)}: loading the server until its rate is steady.`);
    try {
      return await sampler.boot(sampler.entrant(target), {}, async (guest) =>
        search(await loader(guest, workload)),
      );
    } catch (error) {
      // The target's first sample will fail too, and void only its own comparison.
      if (!suite.outlivesFailures || !isGuestFailure(error)) throw error;
      return undefined;
    }
  });
  reporter.log(describeTiming(timing));
  return timing;
}

function sample({ suite, sampler, workload }: Run, slot: Slot): Promise<Measurement> {
  const { measure, stages, beforeSnapshot } = suite;
  if (!measure)
    return sampler.sampleInStages(slot, stages?.(sampler.entrant(slot.target).target, workload) ?? []);
  const work = (guest: Guest): Promise<Measurement> => measure(guest, workload);
  if (beforeSnapshot) return sampleRestored(sampler, slot, (guest) => beforeSnapshot(guest, workload), work);
  return suite.comparesOutput ? sampler.sampleWithOutput(slot, {}, work) : sampler.sample(slot, {}, work);
}

async function sampleUndisturbed(run: Run, slot: Slot, retakes: Retakes): Promise<Measurement> {
  const { samples } = run.sampler;
  const count = samples.length;
  for (let retaken = 0; ; retaken++) {
    const measurement = await sample(run, slot);
    const disturbances = disturbancesOf(samples.slice(count), run.suite.metrics);
    if (!(await retakes.allow(disturbances, retaken))) return measurement;
    samples.length = count;
    run.reporter.log("Other processes disturbed a sample, so it is taken again.");
  }
}

/** Gives the targets that failed, in a suite that outlives that. */
async function takeTimedPairs(run: Run): Promise<string[]> {
  const { suite, suiteName, targets, cpus, reporter } = run;
  const { pairs } = run.settings;
  // Where there can be no verdict, a retake gains nothing.
  const isCompared = targets.length > 1 && pairs >= MIN_PAIRS;
  const retakes = new Retakes(isCompared ? pairs * targets.length : 0, () => awaitQuiet(cpus.guest));
  reporter.log(`Taking ${pairs} samples of the ${suiteName} suite on each target, each from a fresh boot.`);
  const take = (slot: Slot): Promise<Measurement> => sampleUndisturbed(run, slot, retakes);
  const failed = await takePairs(run, { targets, pairs, headline: suite.metrics[0], takers: [take] });
  if (retakes.count > 0)
    run.warnings.push(
      `Samples that were taken again, as other processes had disturbed them: ${retakes.count}.`,
    );
  return failed;
}

function labOf({ targets, rig, sampler, reporter }: Run): Lab {
  return {
    targets,
    memoryMib: rig.machine.memoryMib,
    offers: (name, capability) => offers(sampler.entrant(name).target, rig.hypervisor, capability),
    async tooLittleMib(name) {
      const { target, rig } = sampler.entrant(name);
      return (await target.tooLittleMib?.(rig.image)) ?? target.leastMemoryMib(rig.image) - 1;
    },
    trial: (target, trial, work) => sampler.trial(target, trial, work),
    step: (line) => reporter.step(line),
    skip: (steps) => reporter.skip(steps),
  };
}

/** What a suite found by boots of its own choosing. */
export type Explored = Partial<Pick<Result, "metrics" | "sweep">>;

/** The samples go to the run's sampler. */
export async function takeTimes(run: Run): Promise<Explored> {
  const failed = isPaired(run.suite) ? await takeTimedPairs(run) : [];
  const explored = (await run.suite.exploration?.explore(labOf(run), run.workload)) ?? {};
  const hasPoints = explored.sweep?.some(({ points }) => points.length > 0);
  if (failed.length === run.targets.length && !hasPoints) throw run.failures[0];
  return explored;
}
