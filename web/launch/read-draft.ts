/** Turns what was typed into settings, or into a remedy for each field that cannot be read. */
import { split } from "shlex";
import { type BuildOverrides, ExtraFile, RunOverrides } from "../../core/api.ts";
import type { Environment } from "../../core/config.ts";
import { type Draft, type DraftFile, RUN_FIELDS, type Source } from "./draft.ts";
import { EMPTY_LOAD, readForeign, readLoad } from "./load-draft.ts";

/** By field: `source`, a text field's name, or `file:KEY`. */
export type Problems = Partial<Record<string, string>>;

export interface Plan {
  source: Source;
  files: DraftFile[];
  build: BuildOverrides;
  run: RunOverrides;
  foreign?: ReturnType<typeof readForeign>;
}

const REMEDIES: Record<(typeof RUN_FIELDS)[number], string> = {
  suite: "Pick a suite from the list.",
  port: "Give a whole number from 1 to 65535.",
  path: "Start with “/”, and write a space as %20.",
  pairs: "Give an even number from 6 to 100.",
  memoryMib: "Give a whole number of MiB, from 2 to 65536.",
  timeoutSeconds: "Give a number of seconds from 1 to 3600.",
};

function readArgs(text: string, problems: Problems): string[] {
  try {
    return split(text);
  } catch {
    problems.args = "A quote or a backslash is left open. Close it, or put a backslash before it.";
    return [];
  }
}

function unquote(value: string): string {
  if (!/^(["']).*\1$/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value.slice(1, -1);
  }
}

/** Takes the lines of a .env file or a shell script too: comments, `export` and quotes. */
function readEnv(text: string, problems: Problems): Environment {
  const entries = new Map<string, string>();
  for (const [index, line] of text.split("\n").entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, value = ""] = /^(?:export\s+)?([^=\s]+)\s*=\s*(.*)$/.exec(line.trim()) ?? [];
    if (!name) problems.env ??= `Line ${index + 1} is not NAME=VALUE. Write one variable on each line.`;
    else if (entries.has(name)) problems.env ??= `Line ${index + 1} sets ${name} again. Keep one of the two.`;
    else entries.set(name, unquote(value));
  }
  return Object.fromEntries(entries);
}

function readRun(text: Draft["text"], problems: Problems): RunOverrides {
  const given = RUN_FIELDS.flatMap((field) => {
    const typed = text[field]?.trim();
    if (!typed) return [];
    return [[field, /^\d+(\.\d{1,2})?$/.test(typed) ? Number(typed) : typed]];
  });
  const { data, error } = RunOverrides.safeParse(Object.fromEntries(given));
  for (const field of RUN_FIELDS) {
    if (error?.issues.some((issue) => issue.path[0] === field)) problems[field] = REMEDIES[field];
  }
  return data ?? {};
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

export function readDraft({ source, text, files, kept, load = EMPTY_LOAD }: Draft): {
  plan?: Plan;
  problems: Problems;
} {
  const problems: Problems = source ? {} : { source: "Choose a file or a catalog entry first." };
  const args = readArgs(text.args ?? "", problems);
  const env = readEnv(text.env ?? "", problems);
  const settings = {
    // What is left empty is left out, so that a catalog entry keeps its own value.
    build: { ...kept.build, ...(args.length > 0 && { args }), ...(Object.keys(env).length > 0 && { env }) },
    run: { ...kept.run, ...readRun(text, problems), ...readLoad(load, problems) },
    foreign: readForeign(load, problems),
    files: readFiles(files, problems),
  };
  return source && Object.keys(problems).length === 0
    ? { plan: { source, ...settings }, problems }
    : { problems };
}
