/** The form's content, as typed. Nothing is uploaded or queued until `readDraft` accepts all of it. */
import type { Build, BuildInput, Run } from "../../core/api.ts";
import type { Foreign } from "../../core/config.ts";
import { draftRequests } from "./mix-draft.ts";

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

export const FOREIGN_PARTS = ["kernel", "initrd", "disk"] as const;

/** Each part is a file on the user's machine, or the id of an upload. */
export type ForeignDraft = Partial<
  Pick<Foreign, "name" | "parameters"> & Record<(typeof FOREIGN_PARTS)[number], File | string>
>;

/** One request of a mix: by field, what was typed. */
export interface DraftRequest {
  key: string;
  text: Partial<Record<string, string>>;
}

export interface Draft {
  /** The file or the catalog entry that was chosen last. */
  source?: Source;
  /** The box for a Dockerfile or an image's name. It has a `source` from when it is typed into until something else is chosen. */
  pasted?: { text: string; source?: Source };
  /** The build that an earlier run was compared with. */
  base?: Build;
  /** By setting, what was typed into its field. */
  text: Partial<Record<string, string>>;
  /** By setting, what holds until its field is typed into: an earlier run's value, or what an editor has made. */
  values: Record<string, unknown>;
  files: DraftFile[];
  foreign?: ForeignDraft;
  requests?: DraftRequest[];
  /** What the load command's files are to be built from. */
  loadFile?: File;
}

export const EMPTY_DRAFT: Draft = { text: {}, values: {}, files: [] };

/** Emptying the box brings back what was chosen before. */
export function sourceOf({ pasted, source }: Draft): Source | undefined {
  return pasted?.source ?? source;
}

/** The form that would start the same run. `dockerfile` is the text of its input, if that is one. */
export function draftOf(
  { build, base, settings: { foreign, requests, ...settings } }: Pick<Run, "build" | "base" | "settings">,
  dockerfile?: string | null,
): Draft {
  const text = "reference" in build.input ? build.input.reference : dockerfile;
  return {
    pasted: text ? { text } : undefined,
    base: base ?? undefined,
    source: { name: build.name, input: build.input, repeats: build.id },
    text: {},
    values: { ...build.settings, ...settings },
    files: build.files.map(({ upload, path }) => ({ key: path, name: path, content: upload, path })),
    foreign,
    requests: draftRequests(requests),
  };
}
