// Counts results. A command that fails always counts as a failure, whatever it printed.

/** @typedef {{ passed: number, failed: number, skipped: number }} Tally */

/** A lint or a type check is one result.
 * @param {boolean} succeeded @returns {Tally} */
export function tallyCheck(succeeded) {
  return { passed: Number(succeeded), failed: Number(!succeeded), skipped: 0 };
}

/** @param {Tally[]} tallies @returns {Tally} */
export function sum(tallies) {
  /** @param {keyof Tally} key */
  const total = (key) => tallies.reduce((count, tally) => count + tally[key], 0);
  return { passed: total("passed"), failed: total("failed"), skipped: total("skipped") };
}

/** @param {Tally} tally @param {boolean} succeeded @returns {Tally} */
function withStatus(tally, succeeded) {
  return { ...tally, failed: Math.max(tally.failed, Number(!succeeded)) };
}

/** @param {string} output @param {boolean} succeeded @returns {Tally} */
export function tallyCargo(output, succeeded) {
  const lines = [...output.matchAll(/^test result: .*? (\d+) passed; (\d+) failed; (\d+) ignored/gm)];
  const tallies = lines.map(([, passed, failed, skipped]) => ({
    passed: Number(passed),
    failed: Number(failed),
    skipped: Number(skipped),
  }));
  return withStatus(sum(tallies), succeeded);
}

/** @param {string | undefined} report Vitest's JSON, if it got as far as writing any.
 * @param {boolean} succeeded @returns {Tally} */
export function tallyVitest(report, succeeded) {
  if (report === undefined) return tallyCheck(false);
  const { numPassedTests: passed, numFailedTests: failed, numTotalTests: total } = JSON.parse(report);
  return withStatus({ passed, failed, skipped: total - passed - failed }, succeeded);
}
