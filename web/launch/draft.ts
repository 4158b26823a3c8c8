/** The form's content, as typed. Nothing is uploaded or queued until `readDraft` accepts all of it. */
import { join } from "shlex";
import type { BuildInput, BuildOverrides, Run, RunOverrides } from "../../core/api.ts";
import { type LoadDraft, splitLoad } from "./load-draft.ts";

/** A file on the user's machine, or an input that the service already has. */
export type Source = { name: string } & (
  | {
      file: File;
      /** Packs a chosen folder again, for another Dockerfile. */
      repack?: (dockerfile: string) => Promise<File>;
    }
  | {
      input: BuildInput;
      /** The build that the input came from. */
      repeats?: string;
    }
);

export interface DraftFile {
  key: string;
  name: string;
  /** A file on the user's machine, or the id of an upload. */
  content: File | string;
  path: string;
}

export const RUN_FIELDS = ["suite", "port", "path", "pairs", "memoryMib", "timeoutSeconds"] as const;
export type TextField = "args" | "env" | (typeof RUN_FIELDS)[number];

export interface Draft {
  source?: Source;
  text: Partial<Record<TextField, string>>;
  files: DraftFile[];
  load?: LoadDraft;
  /** An earlier run's settings that the form has no field for. */
  kept: { build: Omit<BuildOverrides, TextField>; run: Omit<RunOverrides, TextField> };
}

export const EMPTY_DRAFT: Draft = { text: {}, files: [], kept: { build: {}, run: {} } };

/** A value that reading a line would change is quoted. */
function envLine([name, value]: [string, string]): string {
  return `${name}=${/^[\s"']|\s$|[\r\n]/.test(value) ? JSON.stringify(value) : value}`;
}

/** The form that would start the same run. */
export function draftOf({ build, settings }: Pick<Run, "build" | "settings">): Draft {
  const { args = [], env = {}, ...keptBuild } = build.settings;
  const { suite, port, path, pairs, memoryMib, timeoutSeconds, ...otherRun } = settings;
  const [load, keptRun] = splitLoad(otherRun);
  return {
    source: { name: build.name, input: build.input, repeats: build.id },
    text: {
      args: join(args),
      env: Object.entries(env).map(envLine).join("\n"),
      ...Object.fromEntries(RUN_FIELDS.map((field) => [field, String(settings[field] ?? "")])),
    },
    files: build.files.map(({ upload, path }) => ({ key: path, name: path, content: upload, path })),
    load,
    kept: { build: keptBuild, run: keptRun },
  };
}
