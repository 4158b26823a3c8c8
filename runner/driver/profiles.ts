/** The profiles of a run, each from boots of its own that follow the samples. The figures stand even if they fail. */
import { UnikilnError } from "../../core/errors.ts";
import { needsProfiles } from "../../core/gate.ts";
import type { Profile } from "../../core/profile.ts";
import type { Result } from "../../core/result.ts";
import { targetLabel } from "../../core/summary.ts";
import { BASE_TARGET } from "../../core/targets.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Entrant } from "../lineup.ts";
import { takeProfile } from "../profile/index.ts";
import type { Run } from "./run.ts";

async function profileOf(run: Run, entrant: Entrant): Promise<Profile | UnikilnError> {
  run.reporter.log(`${targetLabel(entrant.name)}: booting twice more, for its profile.`);
  try {
    return await takeProfile(run.sampler, entrant, run.suite, run.workload);
  } catch (error) {
    if (!isGuestFailure(error)) throw error;
    return new UnikilnError(error.code, `There is no profile. ${error.message}`);
  }
}

function canProfile({ target, rig }: Entrant): boolean {
  return target.offers.includes("trace") && rig.image.manifest.variant !== "minimal";
}

/** If asked for, and wherever a build is slower than its base: the two profiles then say why. */
export async function withProfiles(run: Run, result: Result): Promise<Result> {
  const isWanted = run.settings.profile || (run.targets.includes(BASE_TARGET) && needsProfiles(result));
  const profiled = { ...result };
  for (const entrant of isWanted ? run.entrants.filter(canProfile) : []) {
    const profile = await profileOf(run, entrant);
    if (profile instanceof UnikilnError) profiled.warnings = [profile.message, ...profiled.warnings];
    else profiled[entrant.name === BASE_TARGET ? "baseProfile" : "profile"] = profile;
  }
  return profiled;
}
