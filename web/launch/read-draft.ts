/** Turns what was typed into settings, or into a remedy for each field that cannot be read or would be refused. */
import { z } from "zod";
import {
  type BuildOverrides,
  ExtraFile,
  NewBuild,
  NewRunSettings,
  type RunLimits,
  type RunOverrides,
} from "../../core/api.ts";
import { Foreign } from "../../core/config.ts";
import { HYPERVISOR_FACTS } from "../../core/hypervisors.ts";
import { describeFault } from "../../core/settings/from-text.ts";
import { BUILD_SETTINGS, RUN_SETTINGS } from "../../core/settings/index.ts";
import type { Table } from "../../core/settings/setting.ts";
import { MAX_EXTRA_FILES } from "../../core/text-limits.ts";
import {
  type Draft,
  type DraftFile,
  FOREIGN_PARTS,
  type ForeignDraft,
  type Source,
  sourceOf,
} from "./draft.ts";
import { readRequests } from "./mix-draft.ts";
import { type Reading, readSetting } from "./notations.ts";

/** By field: `source`, a setting's name, or `file:KEY`. */
export type Problems = Partial<Record<string, string>>;

export interface Plan {
  source: Source;
  files: DraftFile[];
  build: BuildOverrides;
  run: RunOverrides;
  /** The id of a build to compare with. */
  base?: string;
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
    } else if (files.indexOf(file) >= MAX_EXTRA_FILES) {
      problems[`file:${file.key}`] = `A build may have ${MAX_EXTRA_FILES} extra files. Remove this one.`;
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
  return run;
}

/** What the API would refuse in settings whose fields can each be read: too much text, or a conflict. */
function checkTogether(settings: object, schema: z.ZodType, problems: Problems): void {
  for (const issue of schema.safeParse(settings).error?.issues ?? []) {
    const [name, ...path] = issue.path;
    problems[String(name)] ??= describeFault(new z.ZodError([{ ...issue, path }]));
  }
}

function checkLimits(
  plan: Omit<Plan, "source">,
  source: Source | undefined,
  limits: RunLimits,
  problems: Problems,
): void {
  const { memoryMib = 0, hypervisor } = plan.run;
  if (memoryMib > limits.memoryMib)
    problems.memoryMib = `This service gives a guest at most ${limits.memoryMib} MiB.`;
  if (hypervisor && limits.hypervisors.length > 0 && !limits.hypervisors.includes(hypervisor)) {
    const offered = limits.hypervisors.map((name) => HYPERVISOR_FACTS[name].label);
    problems.hypervisor = `No runner of this service offers it. Choose from: ${offered.join(", ")}.`;
  }
  const uploads = [
    ["source", source && "file" in source && source.file],
    ["loadBuild", plan.loadFile],
    ...plan.files.map(({ key, content }) => [`file:${key}`, content] as const),
    ...FOREIGN_PARTS.map((part) => ["foreign", plan.foreign?.[part]] as const),
  ] as const;
  for (const [field, file] of uploads) {
    if (file instanceof File && file.size > limits.uploadMib * 2 ** 20)
      problems[field] =
        `${file.name} is over this service's limit of ${limits.uploadMib} MiB. Choose a smaller file.`;
  }
}

export function readDraft(draft: Draft, limits?: RunLimits): { plan?: Plan; problems: Problems } {
  const source = sourceOf(draft);
  const problems: Problems = {};
  const build = readSettings(BUILD_SETTINGS, draft, problems);
  const run = readRun(draft, problems);
  // A field that cannot be read is missing here, which could look like a conflict.
  if (Object.keys(problems).length === 0) checkTogether(run, NewRunSettings, problems);
  checkTogether(build, NewBuild.shape.settings, problems);
  const settings = {
    build,
    run,
    base: draft.base?.id,
    loadFile: run.load === undefined ? undefined : draft.loadFile,
    foreign: readForeign(draft.foreign ?? {}, problems),
    files: readFiles(draft.files, problems),
  };
  if (limits) checkLimits(settings, source, limits, problems);
  if (!source) problems.source = "Choose a file or a catalog entry first.";
  return source && Object.keys(problems).length === 0
    ? { plan: { source, ...settings }, problems }
    : { problems };
}
