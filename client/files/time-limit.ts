// Some work grows with the product of two inputs, such as patterns and files, so no limit on either one bounds it.
// While it runs, the builder can neither renew its lease nor hear of a cancel, so it gets a limit on its time.

import { runInNewContext } from "node:vm";
import { UnikilnError } from "../../core/errors.ts";

/** Half of a lease, by default. */
const MAX_READING_SECONDS = 15;

/**
 * Runs `work`, and stops it at the limit, even inside a regular expression. No `finally` block runs then, so it
 * must hold nothing that needs closing. `what` starts the error's sentence.
 */
export function withinTimeLimit<T>(
  what: string,
  remedy: string,
  work: () => T,
  seconds: number = MAX_READING_SECONDS,
): T {
  try {
    return runInNewContext("work()", { work }, { timeout: seconds * 1000 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new UnikilnError("build_limit", `${what} took over ${seconds} seconds. ${remedy}.`);
  }
}
