// Measures on real boots how often the gate is right. Every trial is one `unikiln bench`, and none is dropped.
//
//   node scripts/gate-trials/main.mjs [--trials 20] [--only slower,equal,timed] [--jobs 1] [--idle] [-- FLAGS FOR BENCH]
//
// slower  A build with 3% more work against its base, at a threshold of 1%. It should fail.
// equal   Two equal builds, at the same threshold. They should pass, with a verdict.
// timed   Linux against Linux, by time alone. It should never be better or worse.
//
// Unless --idle is given, a process spins on every core throughout. With --jobs, several trials run at once, and so
// disturb each other as the jobs of a shared CI machine do.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { root } from "../lib/system.mjs";

const ADDED_SHARE = 0.03;
/** In `added_work` of server.c. */
const INSTRUCTIONS_PER_ROUND = 4;
const GATE = ["--threshold=1", "--fail-on-regression", "--fail-on-inconclusive"];
const TRIAL_TIMEOUT_MS = 30 * 60_000;

const { values: options, positionals: benchFlags } = parseArgs({
  allowPositionals: true,
  options: {
    trials: { type: "string", default: "20" },
    only: { type: "string", default: "slower,equal,timed" },
    jobs: { type: "string", default: "1" },
    idle: { type: "boolean", default: false },
  },
});
const folder = mkdtempSync(join(tmpdir(), "unikiln-gate-trials-"));

/** @param {string} name @param {string[]} flags @returns {string} The program's path. */
function compile(name, ...flags) {
  mkdirSync(join(folder, name));
  const program = join(folder, name, "server");
  const source = join(root, "scripts", "gate-trials", "server.c");
  execFileSync("gcc", ["-static", "-O2", "-fno-omit-frame-pointer", ...flags, source, "-o", program]);
  return program;
}

/** @param {string[]} args @returns {Promise<any>} What `bench --json` printed, or nothing if it failed. */
async function bench(...args) {
  const command = [join(root, "bin", "unikiln"), "bench", ...args, "--suite=http", "--port=8080", "--json"];
  const child = spawn(process.execPath, command, { timeout: TRIAL_TIMEOUT_MS });
  const [output, log] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  const printed = output ? JSON.parse(output) : undefined;
  if (!printed?.metrics) console.error(log.trimEnd().split("\n").slice(-5).join("\n"));
  return printed;
}

/** @param {any} result @param {string} target @returns {number} */
function meanCount(result, target) {
  /** @type {number[]} */
  const counts =
    result?.metrics?.find((/** @type {any} */ it) => it.name === "instructions")?.samples[target] ?? [];
  return counts.reduce((sum, count) => sum + count, 0) / counts.length;
}

/** @typedef {() => Promise<[outcome: string, detail: string]>} Trial */

/** @param {string} program @param {string} base @returns {Trial} */
const gateTrial = (program, base) => async () => {
  const graph = `--flame-graph=${join(folder, "graph.svg")}`;
  const result = await bench(program, `--base=${base}`, graph, ...GATE, ...benchFlags);
  if (!result?.gate?.checks) return ["error", ""];
  const { status, reason, grown } = result.gate;
  const added = Math.round(meanCount(result, "unikernel") - meanCount(result, "base"));
  const blamed = grown ? ` Grew most: ${grown[0]?.name ?? "none found"}.` : "";
  return [status === "failed" ? "no verdict" : status, `${added} more instructions. ${reason}${blamed}`];
};

/** @type {Record<string, (base: string) => Promise<Trial> | Trial>} */
const KINDS = {
  async slower(base) {
    const count = meanCount(await bench(base, "--measure=instructions", "--targets=unikernel"), "unikernel");
    if (!count) throw new Error("The base could not be counted.");
    const rounds = Math.round((ADDED_SHARE * count) / INSTRUCTIONS_PER_ROUND);
    console.log(
      `The base takes ${Math.round(count)} instructions a request. The slower build adds a loop of ${rounds * INSTRUCTIONS_PER_ROUND}, which each trial should find.`,
    );
    return gateTrial(compile("slower", `-DADDED_ROUNDS=${rounds}`), base);
  },
  equal: (base) => gateTrial(compile("equal"), base),
  timed: (base) => async () => {
    const headline = (await bench(base, "--noise", "--measure=time", ...benchFlags))?.metrics?.[0];
    const [it] = headline?.comparisons ?? [];
    if (!it) return headline ? ["withheld", headline.note] : ["error", ""];
    return [it.verdict, `${it.low.toFixed(3)} to ${it.high.toFixed(3)}`];
  },
};

/** Each ends by itself if this process dies. @returns {import("node:child_process").ChildProcess[]} */
function occupyCores() {
  const spin = ["-c", `while kill -0 ${process.pid}; do :; done`];
  return Array.from({ length: availableParallelism() }, () => spawn("sh", spin, { stdio: "ignore" }));
}

const spinners = options.idle ? [] : occupyCores();
try {
  const [kinds, count, jobs] = [options.only.split(","), Number(options.trials), Number(options.jobs)];
  if (![count, jobs].every((it) => Number.isInteger(it) && it > 0))
    throw new Error("--trials and --jobs must be whole numbers above 0.");
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${options.idle ? "with no load added" : "all kept busy"}.`,
  );
  const base = compile("base");
  /** @type {{ kind: string, trial: Trial, outcomes: string[] }[]} */
  const series = [];
  for (const kind of kinds) {
    const prepare = KINDS[kind];
    if (!prepare) throw new Error(`--only takes ${Object.keys(KINDS).join(", ")}.`);
    series.push({ kind, trial: await prepare(base), outcomes: [] });
  }
  // The kinds take turns, so that a run that is cut short has some of each.
  const waiting = Array.from({ length: count }, (_, index) =>
    series.map((it) => ({ ...it, number: index + 1 })),
  )
    .flat()
    .values();
  const work = async () => {
    for (const { kind, number, trial, outcomes } of waiting) {
      const startMs = performance.now();
      const [outcome, detail] = await trial();
      outcomes.push(outcome);
      console.log(
        `${kind} ${number}: ${outcome} (${Math.round((performance.now() - startMs) / 1000)} s, load average ${loadavg()[0]?.toFixed(1)}). ${detail}`,
      );
    }
  };
  await Promise.all(Array.from({ length: jobs }, work));
  for (const { kind, outcomes } of series) {
    const tally = [...new Set(outcomes)].map((it) => `${outcomes.filter((one) => one === it).length} ${it}`);
    console.log(`${kind}, of ${count}: ${tally.join(", ")}.`);
  }
} finally {
  for (const spinner of spinners) spinner.kill();
  rmSync(folder, { recursive: true, force: true });
}
