/** Measures cases of the catalog, and reports them. The caller says how a case is built and benchmarked. */
import { ResultSummary } from "../../core/api.ts";
import type { RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Result } from "../../core/result.ts";
import { MIN_PAIRS } from "../../core/statistics.ts";
import { summarize } from "../../core/summary.ts";
import { CASES, type Case } from "./cases.ts";
import { formatCases, formatPreset } from "./markdown.ts";
import { formatPage } from "./page.ts";
import { PRESETS } from "./presets.ts";
import { readSaved, type Saved, writeSaved } from "./saved.ts";

export interface ReportOptions {
  /** These override each case's own. */
  settings: Partial<Pick<RunSettings, "pairs" | "targets">>;
  /** The Markdown page into which the figures are merged. */
  page?: string;
  measure(it: Case, settings: Partial<RunSettings>): Promise<Result>;
  log(text: string): void;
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

/** A program that fails is a result too. A machine that lacks something is not. */
async function measureCase(it: Case, { settings, measure, log }: ReportOptions): Promise<Saved[string]> {
  try {
    const result = await measure(it, { pairs: MIN_PAIRS, ...it.settings, ...settings });
    log(summarize(result));
    return ResultSummary.parse({ ...result, compatibility: undefined });
  } catch (error) {
    if (!(error instanceof UnikilnError) || error.console === undefined) throw error;
    log(`${error.console.trimEnd()}\n${error.message}`);
    return { failure: error.message };
  }
}

export async function measureCases(cases: Case[], options: ReportOptions): Promise<Saved> {
  const { page, log } = options;
  const fresh: Saved = {};
  const save = async (): Promise<void> => {
    if (page === undefined) return;
    const saved = { ...(await readSaved(page)), ...fresh };
    await writeSaved(page, saved, formatPage(saved));
  };
  // Before, to fail early, and after each case, so that an interruption loses only the one in hand.
  await save();
  for (const [index, it] of cases.entries()) {
    log(`\nCase ${index + 1} of ${cases.length}: ${it.name}`);
    fresh[it.name] = await measureCase(it, options);
    await save();
  }
  return fresh;
}

/** What an earlier `measureCases` saved of `cases` beside `page`. */
export async function readCases(cases: Case[], page: string): Promise<Saved> {
  const found = Object.entries(await readSaved(page)).filter(([name]) =>
    cases.some((it) => it.name === name),
  );
  if (found.length > 0) return Object.fromEntries(found);
  throw new UnikilnError("not_found", `No such figures are saved beside ${page}. Measure them with --write.`);
}

/** Every figure of `saved`, and then each preset that one of `words` names. */
export function formatReport(saved: Saved, words: string[]): string {
  const presets = Object.entries(PRESETS).filter(([name]) => words.includes(name));
  return [formatCases(saved), ...presets.map(([name, preset]) => formatPreset(name, preset, saved))].join(
    "\n\n",
  );
}
