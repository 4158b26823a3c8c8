/** Runs the catalog's standard cases, and prints their tables. */
import { type Command, Option } from "commander";
import { note, print } from "../client/terminal.ts";
import { RunSettings } from "../core/config.ts";
import { CASES } from "../runner/report/cases.ts";
import { formatReport, measureCases, readCases, selectCases } from "../runner/report/index.ts";
import { PRESETS } from "../runner/report/presets.ts";
import { measure } from "./measure.ts";
import { parseBy, readNumber, untilInterrupted } from "./run-options.ts";

interface Options extends Partial<Pick<RunSettings, "pairs" | "targets">> {
  write?: string;
  from?: string;
  list?: boolean;
}

async function results(words: string[], options: Options, signal: AbortSignal): Promise<void> {
  const { write, from, list, ...settings } = options;
  const cases = selectCases(words);
  if (list) {
    print(cases.map(({ name }) => name).join("\n"));
    const extras = CASES.filter(({ isExtra }) => isExtra).map(({ name }) => name);
    return note(`Only when named: ${extras.join(", ")}. Presets: ${Object.keys(PRESETS).join(", ")}.`);
  }
  if (from !== undefined) return print(formatReport(await readCases(cases, from), words));
  const saved = await measureCases(cases, {
    settings,
    page: write,
    measure: ({ entry, build }, all) =>
      measure({ input: { catalog: entry }, settings: build }, { settings: all, signal }),
    log: note,
  });
  print(formatReport(saved, words));
  if (Object.values(saved).some((result) => "failure" in result)) process.exitCode = 1;
}

export function register(program: Command): void {
  const { pairs, targets } = RunSettings.shape;
  program
    .command("results")
    .description("benchmark the whole catalog, or a part, and print the table")
    .argument("[names...]", `cases, suites, catalog entries, or presets: ${Object.keys(PRESETS).join(", ")}`)
    .option("--write <page>", "merge the figures into a Markdown page, and a .json file beside it")
    .addOption(
      new Option("--from <page>", "measure nothing, and print the figures that --write saved").conflicts([
        "write",
        "pairs",
        "targets",
      ]),
    )
    .option(
      "--pairs <n>",
      "boots of each target, even and at least 6 (default: the case's)",
      parseBy(pairs, readNumber),
    )
    .option(
      "--targets <a,b>",
      "(default: unikernel,linux)",
      parseBy(targets, (text) => text.split(",").map((name) => name.trim())),
    )
    .option("--list", "only name the cases")
    .action((words: string[], options: Options) =>
      untilInterrupted((signal) => results(words, options, signal)),
    );
}
