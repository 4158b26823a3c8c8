/** `unikiln bench`: a benchmark on this machine, against Linux or against a base build. */
import { type Command, Option } from "commander";
import { conclude } from "../client/gate/conclude.ts";
import { EXIT, judge, type Outcome, withGatePairs } from "../client/gate/judge.ts";
import { saveFlameGraphs } from "../client/gate/save-graphs.ts";
import { print, printJson } from "../client/terminal.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Result } from "../core/result.ts";
import { formatResult } from "../core/result-text.ts";
import { PartialRunError } from "../runner/index.ts";
import { addSettingOptions, foreignOf, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { addGateOptions, type GateOptions, keepExitOneForRegressions } from "./gate-options.ts";
import { formatMatrix, measureMatrix } from "./matrix.ts";
import { type MeasureOptions, measure, withImageOf, withMeasurer, withPartialResult } from "./measure.ts";
import { addMachineOptions, untilInterrupted } from "./run-options.ts";

interface Options extends BuildOptions, SettingOptions, GateOptions {
  base?: string;
  matrix?: boolean;
}

type Request = Parameters<typeof measure>[0];

/** Gives the request to build an input with the command line's flags and arguments. */
type RequestFor = (input: string) => Request;

async function measureGate(
  input: string,
  requestFor: RequestFor,
  run: MeasureOptions,
  options: Options,
): Promise<Outcome> {
  const { base, failOnRegression } = options;
  const gated = { ...run, settings: base || failOnRegression ? withGatePairs(run.settings) : run.settings };
  const builds = base === undefined ? undefined : { build: { name: input }, base: { name: base } };
  try {
    const result = await (base === undefined
      ? measure(requestFor(input), gated)
      : withImageOf(requestFor(base), gated, ({ path }) =>
          measure(requestFor(input), { ...gated, base: path }),
        ));
    return { name: input, builds, result, gate: judge(result, options, builds) };
  } catch (error) {
    if (!(error instanceof UnikilnError) || run.signal?.aborted) throw error;
    const result = error instanceof PartialRunError ? error.result : undefined;
    const gate = { status: "failed" as const, reason: error.message, warnings: [] };
    return { name: input, builds, result, console: error.console, gate };
  }
}

async function bench(
  input: string,
  args: string[],
  { env, ...options }: Options,
  signal: AbortSignal,
): Promise<void> {
  // `--env` may hold secrets, so it goes to each boot and not into the image.
  const run = {
    foreign: foreignOf(options),
    headers: options.header,
    loadFrom: options.loadFrom,
    env,
    signal,
    settings: settingsOf(options),
  };
  const requestFor: RequestFor = (it) => toBuildRequest(it, args, options);
  const { base, format, failOnRegression, failOnInconclusive } = options;
  if (base !== undefined || failOnRegression || failOnInconclusive || !["text", "json"].includes(format)) {
    if (options.matrix)
      throw new UnikilnError(
        "invalid_config",
        "--matrix has no gate, and prints only text or JSON. Leave one out.",
      );
    process.exitCode = EXIT.failed;
    const outcome = await measureGate(input, requestFor, run, options);
    await conclude(outcome, options);
    process.exitCode = EXIT[outcome.gate.status];
  } else if (options.matrix) {
    const rows = await withMeasurer(requestFor(input), run, (on) =>
      measureMatrix((hypervisor) => on({ hypervisor })),
    );
    if (rows.some(({ error }) => error)) process.exitCode = 1;
    if (format === "json") printJson({ matrix: rows });
    else print(formatMatrix(rows));
  } else {
    const show = (result: Result): void =>
      format === "json" ? printJson(result) : print(formatResult(result));
    const result = await withPartialResult(show, measure(requestFor(input), run));
    show(result);
    await saveFlameGraphs(input, result, options.flameGraph);
  }
}

export function register(program: Command): void {
  const command = program
    .command("bench")
    .description("compare a program as a unikernel and on Linux, or with another build of it")
    .addOption(
      new Option("--base <input>", "compare with this earlier build, in place of Linux").conflicts([
        "targets",
        "noise",
        "foreignKernel",
        "foreignDisk",
      ]),
    );
  // A flag may be refused before the later ones are parsed.
  keepExitOneForRegressions(command, () => process.argv.some((word) => /^--(fail-on-|base($|=))/.test(word)));
  addMachineOptions(
    addSettingOptions(addBuildOptions(addGateOptions(command))),
    "how long the program may take to end or to answer (default: 30)",
  )
    .addOption(
      new Option("--matrix", "repeat the run on each hypervisor that this machine offers").conflicts(
        "hypervisor",
      ),
    )
    .action((input: string, args: string[], options: Options) =>
      untilInterrupted((signal) => bench(input, args, options, signal)),
    );
}
