/**
 * Samples a guest's stacks, in a boot of its own. Each kernel samples itself by its own clock. On a counted machine
 * that clock advances with each instruction, so the profile is one of instructions, however busy the host is.
 */
import type { Profile } from "../../core/profile.ts";
import type { CountedLoad } from "../../core/result.ts";
import type { Report } from "../guest/records.ts";
import type { Entrant } from "../lineup.ts";
import type { Sampler } from "../sampler.ts";
import type { LoadTimes } from "../suites/suite.ts";
import type { Target } from "../targets/target.ts";
import { exercise, type Phases, type Subject } from "./exercise.ts";
import { foldStacks } from "./stacks.ts";

export interface Sampling extends Phases, Pick<Profile, "unit"> {
  /** The mean time between two samples, in nanoseconds of the guest's clock. */
  periodNs: number;
}

const TIMED_PERIOD_NS = 2_000_000;
/** A sample itself takes up to 10,000 instructions. */
const LEAST_COUNTED_PERIOD_NS = 40_000;
/** With so many, a growth of 3% stands out even in a function that has half of them. */
const WANTED_SAMPLES = 8000;
/** A server that mostly waits would take too long to give them. */
const MOST_COUNTED_LOADS = 8;
const MAX_REPORTS = 200_000;

export function timedSampling({ warmUpSeconds, measureSeconds }: LoadTimes): Sampling {
  return {
    periodNs: TIMED_PERIOD_NS,
    warmUp: (client) => client.warmUp(warmUpSeconds),
    watched: (client) => client.measure(measureSeconds),
  };
}

/** `count` is the target's instructions for each operation of `load`. With no load, it is those of the whole program. */
export function countedSampling(count: number, load?: CountedLoad): Sampling {
  const { warmUpOperations = 0, operations = 1 } = load ?? {};
  const needed = Math.ceil((WANTED_SAMPLES * LEAST_COUNTED_PERIOD_NS) / (count * operations));
  return {
    unit: "instructions",
    periodNs: Math.max(LEAST_COUNTED_PERIOD_NS, Math.round((count * operations) / WANTED_SAMPLES)),
    warmUp: (client) => client.perform(warmUpOperations),
    watched: (client) => client.perform(operations * Math.min(needed, MOST_COUNTED_LOADS)),
  };
}

function withPeriod(target: Target, periodNs: number): Target {
  return {
    ...target,
    async boot(request) {
      const boot = await target.boot(request);
      return { ...boot, parameters: [...boot.parameters, `unikiln.sample_ns=${periodNs}`] };
    },
  };
}

export function sampleStacks(
  sampler: Sampler,
  entrant: Entrant,
  subject: Subject,
  { periodNs, unit, warmUp, watched }: Sampling,
): Promise<Pick<Profile, "stacks" | "unit">> {
  const reports: Report[] = [];
  let isWatched = !subject.connect;
  function onReport(report: Report): void {
    if (reports.length >= MAX_REPORTS) return;
    // An idle guest executes nothing, though its clock goes on.
    const isKept = report.event === "sample" && isWatched && !(unit && report.kernel === "idle");
    if (isKept || report.event === "object") reports.push(report);
  }
  const sampled = { ...entrant, target: withPeriod(entrant.target, periodNs) };
  return sampler.boot(sampled, { trace: "profile", onReport }, async (guest) => {
    await exercise(guest, subject, {
      warmUp,
      async watched(client) {
        isWatched = true;
        await watched(client);
        isWatched = false;
      },
    });
    return {
      unit,
      stacks: await foldStacks(entrant.rig.image, reports, (text) => guest.console.redact(text)),
    };
  });
}
