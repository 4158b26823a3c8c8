/** The profiles of a run, each from boots of its own that follow the samples. The figures stand even if they fail. */
import { needsProfiles, slowdownOf } from "../../core/gate.ts";
import type { Profile } from "../../core/profile.ts";
import { COUNT_METRIC, type Result } from "../../core/result.ts";
import { median } from "../../core/statistics.ts";
import { targetLabel } from "../../core/summary.ts";
import { BASE_TARGET } from "../../core/targets.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Entrant } from "../lineup.ts";
import { countEvents } from "../profile/events.ts";
import type { Subject } from "../profile/exercise.ts";
import { countedSampling, sampleStacks, timedSampling } from "../profile/sampling.ts";
import { SUITES } from "../suites/index.ts";
import { suiteFor } from "./choose.ts";
import type { Count } from "./counted.ts";
import type { Run } from "./run.ts";

function canProfile({ target, rig }: Entrant): boolean {
  const isUnikernel = target.offers.includes("trace");
  return target.offers.includes("profile") && !(isUnikernel && rig.image.manifest.variant === "minimal");
}

/** A suite with no load of its own takes the usual one for the server's protocol. */
function subjectOf({ suite, workload }: Run): Subject {
  const { endpoint, settings } = workload;
  if (!endpoint || suite.connect) return { workload, connect: suite.connect };
  const { protocol = "http" } = endpoint;
  const connections = settings.connections ?? suite.standardLoad?.connections;
  return {
    workload: { ...workload, settings: { ...settings, connections } },
    connect: SUITES[suiteFor(protocol === "tcp" || protocol === "udp" ? "http" : protocol)].connect,
  };
}

/**
 * Whether the profiles are to be in instructions. That takes a count of the program's work. It cannot show a wait,
 * which is what matters at a fixed rate, or where only the time has regressed.
 */
function isInInstructions(
  { suite, targets, entrants, settings }: Run,
  result: Result,
  count: Count | undefined,
): count is Count {
  const slowdown = targets.includes(BASE_TARGET) ? slowdownOf(result) : undefined;
  const countsWork = count?.load !== undefined || suite.server === "unused";
  const countsAll = entrants.filter(canProfile).every(({ name }) => count?.targets.includes(name));
  const isCounted = result.metrics.some(
    ({ name, samples }) => name === COUNT_METRIC && Object.values(samples).every((it) => it.length > 0),
  );
  return (
    isCounted &&
    countsWork &&
    countsAll &&
    (!settings.rate || settings.measure === "instructions") &&
    (!slowdown || slowdown.metric === COUNT_METRIC)
  );
}

function stacksOf(
  run: Run,
  { name }: Entrant,
  result: Result,
  count?: Count,
): ReturnType<typeof sampleStacks> {
  const subject = subjectOf(run);
  if (!isInInstructions(run, result, count))
    return sampleStacks(run.sampler, run.sampler.entrant(name), subject, timedSampling(run.workload.load));
  const counts = result.metrics.find((metric) => metric.name === COUNT_METRIC)?.samples[name] ?? [];
  const sampling = countedSampling(median(counts), count.load);
  // The guest shares a core with its load, as in the counted boots.
  const [core = 0] = run.cpus.guest;
  const workload = { ...subject.workload, generatorCpus: [core], guestCpus: [core] };
  return sampleStacks(
    count.sampler.onCore(core),
    count.sampler.entrant(name),
    { ...subject, workload },
    sampling,
  );
}

async function profileOf(run: Run, entrant: Entrant, result: Result, count?: Count): Promise<Profile> {
  const hasEvents = run.settings.profile && entrant.target.offers.includes("trace");
  run.reporter.log(
    `${targetLabel(entrant.name)}: booting ${hasEvents ? "twice" : "once"} more, for its profile.`,
  );
  const events = hasEvents ? await countEvents(run.sampler, entrant, subjectOf(run)) : { counts: {} };
  return { ...events, ...(await stacksOf(run, entrant, result, count)) };
}

function withProfile(result: Result, { name, target }: Entrant, profile: Profile): Result {
  if (name === BASE_TARGET) return { ...result, baseProfile: profile };
  if (target.offers.includes("trace")) return { ...result, profile };
  return { ...result, baselineProfiles: { ...result.baselineProfiles, [name]: profile } };
}

/** If asked for, and wherever a build is slower than its base: the two profiles then say why. */
export async function withProfiles(run: Run, result: Result, count: Count | undefined): Promise<Result> {
  const isWanted = run.settings.profile || (run.targets.includes(BASE_TARGET) && needsProfiles(result));
  let profiled = result;
  for (const entrant of isWanted ? run.entrants.filter(canProfile) : []) {
    try {
      profiled = withProfile(profiled, entrant, await profileOf(run, entrant, result, count));
    } catch (error) {
      if (!isGuestFailure(error)) throw error;
      profiled = { ...profiled, warnings: [`There is no profile. ${error.message}`, ...profiled.warnings] };
    }
  }
  return profiled;
}
