/**
 * The counted part of a run. It has boots of its own, always emulated, since counting changes a guest's clocks and
 * speed. A count does not depend on other processes, so no sample is judged for them or taken again.
 */
import { UnikilnError } from "../../core/errors.ts";
import { COUNT_METRIC, COUNT_UNIT, type CountedLoad } from "../../core/result.ts";
import { MIN_PAIRS } from "../../core/statistics.ts";
import { describeCountedLoad, targetLabel } from "../../core/summary.ts";
import { BASE_TARGET } from "../../core/targets.ts";
import { offers } from "../capabilities.ts";
import type { Entrant } from "../lineup.ts";
import type { Sampler, Slot } from "../sampler.ts";
import type { Counting, Measurement, MetricSpec } from "../suites/suite.ts";
import { takePairs } from "./pairs.ts";
import type { Run } from "./run.ts";

/** With fewer, a gate on two metrics could never reach its confidence. */
const LEAST_GATE_PAIRS = 8;

export interface Count {
  counting: Counting;
  spec: MetricSpec;
  /** Those that can be counted. */
  targets: string[];
  pairs: number;
  sampler: Sampler;
  /** Known once the counting has begun. */
  load?: CountedLoad;
}

function canCount({ target, rig }: Entrant, { holds }: Counting): boolean {
  return offers(target, rig.hypervisor, "instructions") && (!holds || target.countAtHold !== undefined);
}

function asCounted(entrant: Entrant): Entrant {
  const machine = { ...entrant.rig.machine, accelerator: "tcg", vhost: false, counted: true } as const;
  return { ...entrant, rig: { ...entrant.rig, machine } };
}

/** Throws, with the remedy, unless every target can be counted in this suite. */
function requireCountable({ suite: { counting }, suiteName, entrants }: Run): void {
  const refuse = (cause: string, remedy: string): UnikilnError =>
    new UnikilnError("invalid_config", `${cause} ${remedy}, or measure time.`);
  if (!counting) throw refuse(`The ${suiteName} suite has no count of instructions.`, "Choose another suite");
  const other = entrants.find((entrant) => !canCount(entrant, counting));
  if (!other) return;
  const why = other.target.offers.includes("instructions")
    ? `does not say when its program starts, so only its work as a server can be counted`
    : "runs in no emulator, so its instructions cannot be counted";
  throw refuse(`The target ${targetLabel(other.name)} ${why}.`, "Leave it out");
}

function pairsOf({ settings: { measure, pairs }, targets }: Run): number {
  if (targets.includes(BASE_TARGET) && pairs >= MIN_PAIRS) return Math.max(pairs, LEAST_GATE_PAIRS);
  // Counts vary so little that the least number gives a narrow interval.
  return measure === "instructions" ? pairs : Math.min(pairs, MIN_PAIRS);
}

/** What the run is to count, if anything. Unless told, it counts where times are emulated or two builds compared. */
export function planCount(run: Run): Count | undefined {
  const { settings, suite, rig, entrants, cpus } = run;
  if (settings.measure === "instructions") requireCountable(run);
  const isDefault = rig.machine.accelerator === "tcg" || run.targets.includes(BASE_TARGET);
  const isWanted = settings.measure ? settings.measure === "instructions" : isDefault;
  const { counting } = suite;
  if (!isWanted || !counting) return undefined;
  const countable = entrants.filter((entrant) => canCount(entrant, counting));
  // Every comparison is with the first target.
  if (countable[0] !== entrants[0]) return undefined;
  // On one core, whatever holds up the load holds up the guest too, which then cannot sit idle and tick.
  const core = cpus.guest.slice(-1);
  return {
    counting,
    spec: { name: COUNT_METRIC, label: counting.label, unit: COUNT_UNIT, better: "lower" },
    targets: countable.map(({ name }) => name),
    pairs: pairsOf(run),
    sampler: run.sampler.derive(countable.map(asCounted), { guest: core, generator: core }),
  };
}

/** The samples go to the count's sampler. */
export async function takeCounts(run: Run, count: Count): Promise<void> {
  const { counting, spec, targets, pairs, sampler } = count;
  const { reporter, suite } = run;
  const options = { holds: counting.holds, manifest: counting.manifest?.() };
  const workload = { ...run.workload, generatorCpus: sampler.cpus.generator, guestCpus: sampler.cpus.guest };
  const plan = await counting.plan(workload, (work) => {
    reporter.discovering("Booting once to find how much load a count needs.");
    return sampler.boot(sampler.entrant(targets[0] ?? ""), options, work);
  });
  count.load = plan.load;
  run.warnings.push(...(plan.warnings ?? []));
  if (plan.load) reporter.log(describeCountedLoad(plan.load));

  reporter.log(`Counting the instructions of ${pairs} fresh boots of each target.`);
  const take = (unnamed: Slot): Promise<Measurement> => {
    const slot = { ...unnamed, label: `Counted pair ${unnamed.pair + 1}` };
    return suite.comparesOutput
      ? sampler.sampleWithOutput(slot, options, plan.measure)
      : sampler.sample(slot, options, plan.measure);
  };
  const failed = await takePairs(run, { targets, pairs, headline: spec, take });
  if (failed.length === targets.length) throw run.failures.pop();
}
