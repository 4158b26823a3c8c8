/** Runs the catalog's standard cases, and writes their table. */
import type { Command } from "commander";
import { ResultSummary } from "../core/api.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { MIN_PAIRS } from "../core/statistics.ts";
import { summarize } from "../core/summary.ts";
import { CASES, type Case } from "../runner/report/cases.ts";
import { formatCases, formatPreset } from "../runner/report/markdown.ts";
import { PRESETS } from "../runner/report/presets.ts";
import { readSaved, type Saved, writeSaved } from "../runner/report/saved.ts";
import { measure } from "./measure.ts";
import { parseBy, readNumber, untilInterrupted } from "./run-options.ts";
import { note, print } from "../client/terminal.ts";

interface Options extends Partial<Pick<RunSettings, "pairs" | "targets">> {
  write?: string;
  list?: boolean;
}

/** A word names a case, its suite, its catalog entry, or a preset that needs it. */
export function selectCases(words: string[]): Case[] {
  if (words.length === 0) return CASES.filter(({ isExtra }) => !isExtra);
  const names = (word: string, { name }: Case): boolean =>
    word === name ||
    name.split("/").includes(word) ||
    (Object.hasOwn(PRESETS, word) && !!PRESETS[word]?.rows.some((row) => row.case === name));
  const unknown = words.find((word) => !CASES.some((it) => names(word, it)));
  if (unknown === undefined) return CASES.filter((it) => words.some((word) => names(word, it)));
  throw new UnikilnError(
    "not_found",
    `There is no case or preset "${unknown}". \`unikiln results --list\` names them.`,
  );
}

function formatPage(saved: Saved): string {
  const presets = Object.entries(PRESETS).map(([name, preset]) => formatPreset(name, preset, saved));
  return ["## The catalog", formatCases(saved), "## Beside published figures", ...presets].join("\n\n");
}

/** A program that fails is a result too. A machine that lacks something is not. */
async function runCase(
  { entry, settings }: Case,
  { pairs, targets }: Options,
  signal: AbortSignal,
): Promise<Saved[string]> {
  try {
    const all = { ...settings, pairs: pairs ?? settings.pairs ?? MIN_PAIRS, ...(targets && { targets }) };
    const result = await measure({ input: { catalog: entry } }, { settings: all, signal });
    note(summarize(result));
    return ResultSummary.parse({ ...result, compatibility: undefined });
  } catch (error) {
    if (!(error instanceof UnikilnError) || error.console === undefined) throw error;
    note(`${error.console.trimEnd()}\n${error.message}`);
    process.exitCode = 1;
    return { failure: error.message };
  }
}

async function results(words: string[], options: Options, signal: AbortSignal): Promise<void> {
  const cases = selectCases(words);
  if (options.list) {
    print(cases.map(({ name }) => name).join("\n"));
    const extras = CASES.filter(({ isExtra }) => isExtra).map(({ name }) => name);
    return note(`Only when named: ${extras.join(", ")}. Presets: ${Object.keys(PRESETS).join(", ")}.`);
  }
  const fresh: Saved = {};
  const save = async (): Promise<void> => {
    if (options.write === undefined) return;
    const saved = { ...(await readSaved(options.write)), ...fresh };
    await writeSaved(options.write, saved, formatPage(saved));
  };
  // Before, to fail early, and after each case, so that an interruption loses only the one in hand.
  await save();
  for (const [index, it] of cases.entries()) {
    note(`\nCase ${index + 1} of ${cases.length}: ${it.name}`);
    fresh[it.name] = await runCase(it, options, signal);
    await save();
  }
  const presets = Object.entries(PRESETS).filter(([name]) => words.includes(name));
  print(
    [formatCases(fresh), ...presets.map(([name, preset]) => formatPreset(name, preset, fresh))].join("\n\n"),
  );
}

export function register(program: Command): void {
  const { pairs, targets } = RunSettings.shape;
  program
    .command("results")
    .description("benchmark the whole catalog, or a part, and print the table")
    .argument("[names...]", `cases, suites, catalog entries, or presets: ${Object.keys(PRESETS).join(", ")}`)
    .option("--write <page>", "merge the figures into a Markdown page, and a .json file beside it")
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
