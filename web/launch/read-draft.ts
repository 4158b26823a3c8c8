/** Turns what was typed into settings, or into a remedy for each field that cannot be read. */
import { type BuildOverrides, ExtraFile, type RunOverrides } from "../../core/api.ts";
import { Foreign } from "../../core/config.ts";
import { conflictsIn } from "../../core/settings/conflicts.ts";
import { BUILD_SETTINGS, RUN_SETTINGS } from "../../core/settings/index.ts";
import type { Table } from "../../core/settings/setting.ts";
import { type Draft, type DraftFile, FOREIGN_PARTS, type ForeignDraft, type Source } from "./draft.ts";
import { readRequests } from "./mix-draft.ts";
import { type Reading, readSetting } from "./notations.ts";

/** By field: `source`, a setting's name, or `file:KEY`. */
export type Problems = Partial<Record<string, string>>;

export interface Plan {
  source: Source;
  files: DraftFile[];
  build: BuildOverrides;
  run: RunOverrides;
  foreign?: ReturnType<typeof readForeign>;
  loadFile?: File;
}

function readSettings(table: Table, { text, values }: Draft, problems: Problems): Record<string, unknown> {
  const settings: Record<string, unknown> = {};
  for (const [name, declared] of Object.entries(table)) {
    const typed = text[name];
    const { value, problem }: Reading =
      typed === undefined ? { value: values[name] } : readSetting(declared, typed);
    if (problem) problems[name] = problem;
    if (value !== undefined) settings[name] = value;
  }
  return settings;
}

/** `undefined` if nothing of it was given. */
function readForeign(
  foreign: ForeignDraft,
  problems: Problems,
): (ForeignDraft & { name: string }) | undefined {
  if (!Object.values(foreign).some(Boolean)) return undefined;
  const plan = {
    ...foreign,
    name: foreign.name?.trim().toLowerCase() || "foreign",
    parameters: foreign.parameters?.trim() || undefined,
  };
  const parts = Object.fromEntries(FOREIGN_PARTS.map((part) => [part, foreign[part] && part]));
  const [issue] = Foreign.safeParse({ ...plan, ...parts }).error?.issues ?? [];
  if (issue)
    problems.foreign = `The image${issue.path.map((key) => `'s ${String(key)}`).join("")} ${issue.message}.`;
  return plan;
}

function readFiles(drafted: DraftFile[], problems: Problems): DraftFile[] {
  const files = drafted.map((file) => ({ ...file, path: file.path.trim() }));
  for (const file of files) {
    if (!ExtraFile.shape.path.safeParse(file.path).success) {
      problems[`file:${file.key}`] = "Give the file's whole path in the guest, such as /etc/app.conf.";
    } else if (files.find((other) => other.path === file.path) !== file) {
      problems[`file:${file.key}`] = "Another file has this path. Change one, or remove it.";
    }
  }
  return files;
}

function readRun(draft: Draft, problems: Problems): RunOverrides {
  const requests = readRequests(draft.requests ?? [], problems);
  const run: RunOverrides = {
    ...readSettings(RUN_SETTINGS, draft, problems),
    ...(requests.length > 0 && { requests }),
  };
  // An earlier run's files for a command are of no use once the command is gone.
  if (run.load === undefined) delete run.loadBuild;
  else if (!run.loadBuild && !draft.loadFile)
    problems.load ??= "Choose the files among which it runs, below.";
  if (Object.keys(problems).length > 0) return run;
  for (const { name, message } of conflictsIn(run)) problems[name] = `It ${message}.`;
  return run;
}

export function readDraft(draft: Draft): { plan?: Plan; problems: Problems } {
  const { source, files, foreign = {} } = draft;
  const problems: Problems = source ? {} : { source: "Choose a file or a catalog entry first." };
  const settings = {
    build: readSettings(BUILD_SETTINGS, draft, problems),
    run: readRun(draft, problems),
    loadFile: draft.loadFile,
    foreign: readForeign(foreign, problems),
    files: readFiles(files, problems),
  };
  return source && Object.keys(problems).length === 0
    ? { plan: { source, ...settings }, problems }
    : { problems };
}
