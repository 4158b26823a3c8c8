/** What `unikiln run` says once its program has ended. */
import { describeUnimplemented } from "../core/compatibility.ts";
import { compatibilityOf, describeDump, type Report, type RunOutcome } from "../runner/index.ts";

export interface Circumstances {
  /** Whether the user asked it to end. */
  wasStopped: boolean;
  /** Its reports, with more of them than an outcome keeps. */
  gaps: Report[];
}

/** In paragraphs. There is no outcome if the guest had to be cut off. A stop is no failure, unless the program crashes. */
export function closingReport(
  outcome: RunOutcome | undefined,
  { wasStopped, gaps }: Circumstances,
): string[] {
  const { reason, crash } = outcome ?? {};
  const own = crash && !crash.isChild ? crash : undefined;
  if (!reason || (wasStopped && !own)) return describeUnimplemented(compatibilityOf(gaps));
  return [reason, ...(own ? describeDump(own) : [])];
}
