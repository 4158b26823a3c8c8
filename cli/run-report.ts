/** What `unikiln run` says once its program has ended. */
import { describeCompatibility, type Report, type RunOutcome } from "../runner/index.ts";

export interface Circumstances {
  /** Whether the user asked it to end. */
  wasStopped: boolean;
  /** Its reports, with more of them than an outcome keeps. */
  gaps: Report[];
}

/** In sentences. There is no outcome if the guest had to be cut off. */
export function closingReport(
  outcome: RunOutcome | undefined,
  { wasStopped, gaps }: Circumstances,
): string[] {
  return outcome?.reason && !wasStopped ? [outcome.reason] : describeCompatibility(gaps);
}
