// npm run test:outside: Go's, Python's and LTP's own suites on both targets, as a table.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Option, program } from "commander";
import type { TargetName } from "../../../core/config.ts";
import { execute, logPath, type Plan } from "./execute.ts";
import { readExpected, writeExpected } from "./expected.ts";
import { GO_SUITES } from "./go.ts";
import { ltpSuite } from "./ltp.ts";
import { PYTHON_SUITES } from "./python.ts";
import { passing, type Score, score, table, unmet } from "./score.ts";
import { type Outcomes, outsideDir, type Suite } from "./suite.ts";

const SUITES = [...GO_SUITES, ...PYTHON_SUITES];

program
  .name("npm run test:outside --")
  .argument(
    "[suite...]",
    `go, python, ltp, or any of ${SUITES.map(({ name }) => name).join(", ")} (default: all)`,
  )
  .option("--ltp <folder>", "add the system-call tests of the Linux Test Project that is installed there")
  .option("--only <tests>", "run and count only these tests: names between commas, in which * is any text")
  .option("--fresh", "run Linux's side again, though its results are kept")
  .option("--linux", "run Linux's side alone")
  .option("--failed", "run only the tests that did not pass last time")
  .addOption(
    new Option("--cpus <n>", "the unikernel's vCPUs (Linux has one)").choices(["1", "2", "4"]).default("1"),
  )
  .option("--update", "rewrite the lists of tests that are expected to pass")
  .parse();
const options = program.opts<
  Partial<Record<"fresh" | "linux" | "failed" | "update", true> & Record<"ltp" | "only", string>> & {
    cpus: string;
  }
>();
if (options.only && options.update)
  program.error("--update needs all the tests, so it cannot go with --only.");
if (!options.ltp && program.args.includes("ltp")) program.error("Name LTP's folder with --ltp.");
try {
  if (options.ltp) SUITES.push(ltpSuite(resolve(options.ltp)));
} catch (error) {
  program.error((error as Error).message);
}

const patterns = options.only?.split(",").map((pattern) => {
  const parts = pattern.trim().split("*");
  return new RegExp(`^${parts.map((part) => part.replace(/\W/g, "\\$&")).join(".*")}$`);
});

function isChosen(test: string): boolean {
  return patterns?.some((pattern) => pattern.test(test)) ?? true;
}

function suitesNamed(word: string): Suite[] {
  const found = SUITES.filter(({ name }) => name === word || name.split("/")[0] === word);
  return found.length > 0 ? found : program.error(`There is no suite "${word}". See --help for their names.`);
}

/** The outcomes of the last run of this version of the suite on the target, and a way to keep new ones. */
async function kept(suite: Suite, target: TargetName): Promise<[Outcomes, (outcomes: Outcomes) => void]> {
  const path = join(outsideDir, target, `${suite.name}.json`);
  const version = await suite.version();
  const last = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};
  mkdirSync(dirname(path), { recursive: true });
  const keep = (outcomes: Outcomes): void => writeFileSync(path, JSON.stringify({ version, outcomes }));
  return [last.version === version ? last.outcomes : {}, keep];
}

/** Runs the plan, and keeps its outcomes on top of those from `before`. */
async function update(plan: Plan, before: Outcomes, keep: (outcomes: Outcomes) => void): Promise<Outcomes> {
  if (plan.tests?.length !== 0)
    console.error(`${plan.suite.name} on ${plan.target}: ${plan.tests?.length ?? "all"} tests`);
  const outcomes = {
    ...before,
    ...(await execute({ ...plan, onProgress: (it) => keep({ ...before, ...it }) })),
  };
  keep(outcomes);
  return outcomes;
}

async function onLinux(suite: Suite): Promise<Outcomes> {
  const [last, keep] = await kept(suite, "linux");
  const before = options.fresh ? {} : last;
  const isDue = (test: string): boolean =>
    !before[test] ||
    Boolean(options.linux && options.failed && !["pass", "skip"].includes(before[test].status));
  const tests = suite.batches?.tests.filter(isChosen).filter(isDue);
  const plan = {
    suite,
    target: "linux",
    tests: tests ?? (passing(before).length > 0 ? [] : undefined),
  } as const;
  const all = await update(plan, before, keep);
  const outcomes = Object.fromEntries(Object.entries(all).filter(([test]) => isChosen(test)));
  if (passing(outcomes).length === 0) program.error(`No test passed on Linux. See ${logPath(plan)}.`);
  return outcomes;
}

async function onUnikernel(suite: Suite, linux: Outcomes): Promise<Outcomes> {
  const [last, keep] = await kept(suite, "unikernel");
  const before = Object.fromEntries(
    Object.entries(last).filter(([test]) => options.failed || !isChosen(test)),
  );
  const tests = Object.keys(score(suite.name, linux, before).lost);
  const patienceSeconds = (test: string): number => 40 + 4 * (linux[test]?.seconds ?? 0);
  return update(
    { suite, target: "unikernel", cpus: Number(options.cpus), tests, patienceSeconds },
    before,
    keep,
  );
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
  const failures = unmet(expected.tests.filter(isChosen), result, linux);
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
