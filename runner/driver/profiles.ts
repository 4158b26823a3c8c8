/** The profiles of a run, each from boots of its own that follow the samples. The figures stand even if they fail. */
import { UnikilnError } from "../../core/errors.ts";
import type { Profile } from "../../core/profile.ts";
import type { Result } from "../../core/result.ts";
import { targetLabel } from "../../core/summary.ts";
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

export async function withProfiles(run: Run, result: Result): Promise<Result> {
  const entrant = run.entrants.find(({ target }) => target.offers.includes("trace"));
  if (!run.settings.profile || !entrant) return result;
  const profile = await profileOf(run, entrant);
  if (profile instanceof UnikilnError) return { ...result, warnings: [profile.message, ...result.warnings] };
  return { ...result, profile };
}
