// npm run test:outside: Go's and Python's own suites on both targets, as a table.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Option, program } from "commander";
import type { TargetName } from "../../../core/config.ts";
import { execute, logPath } from "./execute.ts";
import { readExpected, writeExpected } from "./expected.ts";
import { GO_SUITES } from "./go.ts";
import { PYTHON_SUITES } from "./python.ts";
import { passing, type Score, score, table, unmet } from "./score.ts";
import { type Outcomes, outsideDir, type Suite } from "./suite.ts";

const SUITES = [...GO_SUITES, ...PYTHON_SUITES];

program
  .name("npm run test:outside --")
  .argument("[suite...]", `go, python, or any of ${SUITES.map(({ name }) => name).join(", ")} (default: all)`)
  .option("--fresh", "run Linux's side again, though its results are kept")
  .option("--linux", "run Linux's side alone")
  .option("--failed", "run only the tests that the unikernel did not pass last time")
  .addOption(
    new Option("--cpus <n>", "the unikernel's vCPUs (Linux has one)").choices(["1", "2", "4"]).default("1"),
  )
  .option("--update", "rewrite the lists of tests that are expected to pass")
  .parse();
const options = program.opts<{ fresh?: true; linux?: true; failed?: true; update?: true; cpus: string }>();

function suitesNamed(word: string): Suite[] {
  const found = SUITES.filter(({ name }) => name === word || name.split("/")[0] === word);
  return found.length > 0 ? found : program.error(`There is no suite "${word}". See --help for their names.`);
}

/** Gives `update` the target's outcomes from the last run of this version of the suite, and keeps what it returns. */
async function withKept(
  suite: Suite,
  target: TargetName,
  update: (kept: Outcomes) => Promise<Outcomes>,
): Promise<Outcomes> {
  const path = join(outsideDir, target, `${suite.name}.json`);
  const version = await suite.version();
  const kept = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
  const outcomes = await update(kept.version === version ? kept.outcomes : {});
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify({ version, outcomes }));
  return outcomes;
}

async function onLinux(suite: Suite): Promise<Outcomes> {
  const plan = { suite, target: "linux" } as const;
  const outcomes = await withKept(suite, "linux", (kept) => {
    if (passing(kept).length > 0 && !options.fresh) return Promise.resolve(kept);
    console.error(`${suite.name} on Linux`);
    return execute(plan);
  });
  if (passing(outcomes).length === 0) program.error(`No test passed on Linux. See ${logPath(plan)}.`);
  return outcomes;
}

function onUnikernel(suite: Suite, linux: Outcomes): Promise<Outcomes> {
  return withKept(suite, "unikernel", async (kept) => {
    const before = options.failed ? kept : {};
    const tests = Object.keys(score(suite.name, linux, before).lost);
    console.error(`${suite.name} on the unikernel: ${tests.length} tests`);
    const patienceSeconds = (test: string): number => 40 + 4 * (linux[test]?.seconds ?? 0);
    return {
      ...before,
      ...(await execute({ suite, target: "unikernel", cpus: Number(options.cpus), tests, patienceSeconds })),
    };
  });
}

const scores: Score[] = [];
for (const suite of new Set(program.args.length > 0 ? program.args.flatMap(suitesNamed) : SUITES)) {
  const linux = await onLinux(suite);
  if (options.linux) continue;
  const result = score(suite.name, linux, await onUnikernel(suite, linux));
  scores.push(result);
  const release = await suite.release();
  if (options.update) writeExpected(suite, { release, tests: result.passed });
  const expected = readExpected(suite);
  const failures = unmet(expected.tests, result, linux);
  for (const [test, fate] of Object.entries({ ...result.lost, ...failures }))
    console.error(`  ${test}: ${fate}${test in failures ? ", but is expected to pass" : ""}`);
  if (Object.keys(failures).length > 0) {
    process.exitCode = 1;
    if (release !== expected.release)
      console.error(`  The list is for ${expected.release}, and this is ${release}. --update rewrites it.`);
  }
}
if (!options.linux) console.log(table(scores));
console.error(`The logs are in ${outsideDir}.`);
