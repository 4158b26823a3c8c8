/** The form's part that says how to load a program, and on which targets: as typed, and as settings. */
import { RunOverrides } from "../../core/api.ts";
import { Foreign } from "../../core/config.ts";
import type { Problems } from "./read-draft.ts";

const REMEDIES = {
  readyPath: "Start with “/”, and write a space as %20.",
  method: "Give GET, POST, PUT, PATCH, DELETE or OPTIONS.",
  headers: "Write one Name: value on each line. Connection and Content-Length are set for you.",
  body: "Give at most 128 KiB of text.",
  status: "Give a whole number from 200 to 499.",
  expect: "Give at most 4,096 characters.",
  connections: "Give a whole number from 1 to 19000.",
  durationSeconds: "Give a whole number of seconds from 1 to 600.",
  warmUpSeconds: "Give a whole number of seconds from 1 to 600.",
  rate: "Give a whole number from 1 to 100000.",
};
export type LoadField = keyof typeof REMEDIES;
const FIELDS = Object.keys(REMEDIES) as LoadField[];

export const FOREIGN_PARTS = ["kernel", "initrd", "disk"] as const;

/** Each part is a file on the user's machine, or the id of an upload. */
export type ForeignDraft = Partial<
  Pick<Foreign, "name" | "parameters"> & Record<(typeof FOREIGN_PARTS)[number], File | string>
>;

export interface LoadDraft {
  text: Partial<Record<LoadField, string>>;
  foreign: ForeignDraft;
}

export const EMPTY_LOAD: LoadDraft = { text: {}, foreign: {} };

/** Takes these fields out of a run's settings. */
export function splitLoad({ foreign, ...given }: RunOverrides): [LoadDraft, RunOverrides] {
  const headers = Object.entries(given.headers ?? {}).map((header) => header.join(": "));
  const text = Object.fromEntries(
    FIELDS.map((field) => [field, field === "headers" ? headers.join("\n") : String(given[field] ?? "")]),
  );
  return [
    { text, foreign: foreign ?? {} },
    Object.fromEntries(Object.entries(given).filter(([key]) => !(key in REMEDIES))),
  ];
}

function valueOfField(field: LoadField, typed: string): unknown {
  if (field === "body" || field === "expect") return typed;
  const text = typed.trim();
  if (field === "method") return text.toUpperCase();
  if (field !== "headers") return /^\d+$/.test(text) ? Number(text) : text;
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => /^\s*([^:]+?)\s*:\s*(.*?)\s*$/.exec(line)?.slice(1) ?? ["", ""]),
  );
}

export function readLoad({ text }: LoadDraft, problems: Problems): RunOverrides {
  const given = FIELDS.flatMap((field) =>
    text[field]?.trim() ? [[field, valueOfField(field, text[field])]] : [],
  );
  const { data, error } = RunOverrides.safeParse(Object.fromEntries(given));
  for (const field of FIELDS)
    if (error?.issues.some(({ path }) => path[0] === field)) problems[field] = REMEDIES[field];
  return data ?? {};
}

/** `undefined` if nothing of it was given. */
export function readForeign(
  { foreign }: LoadDraft,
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
