// Counts results. A command that fails always counts as a failure, whatever it printed.

/** @typedef {{ name: string, reason: string }} Skip */
/** @typedef {{ passed: number, failed: number, skipped: Skip[] }} Tally */
/** One test, as vitest-reporter.mjs writes it.
 * @typedef {{ name: string, state: string, reason?: string }} Outcome */

/** Vitest also skips, with no reason, the tests whose `beforeAll` failed and those that `-t` left out. */
const NO_REASON = "no reason given";

/** A lint or a type check is one result.
 * @param {boolean} succeeded @returns {Tally} */
export function tallyCheck(succeeded) {
  return { passed: Number(succeeded), failed: Number(!succeeded), skipped: [] };
}

/** @param {Tally[]} tallies @returns {Tally} */
export function sum(tallies) {
  /** @param {"passed" | "failed"} key */
  const total = (key) => tallies.reduce((count, tally) => count + tally[key], 0);
  return { passed: total("passed"), failed: total("failed"), skipped: tallies.flatMap((it) => it.skipped) };
}

/** @param {Tally} tally @param {boolean} succeeded @returns {Tally} */
function withStatus(tally, succeeded) {
  return { ...tally, failed: Math.max(tally.failed, Number(!succeeded)) };
}

/** @param {string} output @param {boolean} succeeded @returns {Tally} */
export function tallyCargo(output, succeeded) {
  const programs = [...output.matchAll(/^test result: .*? (\d+) passed; (\d+) failed/gm)].map(
    ([, passed, failed]) => ({ passed: Number(passed), failed: Number(failed), skipped: [] }),
  );
  const skipped = [...output.matchAll(/^test (.+?) \.\.\. ignored(?:, (.+))?$/gm)].map(
    ([, name = "", reason = NO_REASON]) => ({ name, reason }),
  );
  return withStatus({ ...sum(programs), skipped }, succeeded);
}

/** @param {Outcome[] | undefined} outcomes Absent if Vitest did not get as far as writing them.
 * @param {boolean} succeeded @returns {Tally} */
export function tallyVitest(outcomes, succeeded) {
  if (outcomes === undefined) return tallyCheck(false);
  /** @param {string} wanted */
  const count = (wanted) => outcomes.filter(({ state }) => state === wanted).length;
  const skipped = outcomes
    .filter(({ state }) => state !== "passed" && state !== "failed")
    .map(({ name, reason = NO_REASON }) => ({ name, reason }));
  return withStatus({ passed: count("passed"), failed: count("failed"), skipped }, succeeded);
}

/** How many tests were skipped, and then their names under each reason.
 * @param {Skip[]} skipped @returns {string} */
export function describeSkips(skipped) {
  const groups = [...new Set(skipped.map(({ reason }) => reason))].flatMap((reason) => {
    const names = skipped.filter((skip) => skip.reason === reason).map(({ name }) => `    ${name}`);
    return [`  ${reason} (${names.length})`, ...names];
  });
  return [`${skipped.length} skipped`, ...groups].join("\n");
}
