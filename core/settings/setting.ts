/**
 * What the declaration of a setting says. Its flag, its key in unikiln.yaml, its field in the API and in the form, its
 * effect on series and ranking, and its row in docs/settings.md all follow from it. That page says how to add one.
 */
import { z } from "zod";
import type { SuiteName } from "../suites.ts";

/** The headings under which `--help` and the docs list settings. The first three are a build's. */
export const GROUP_TITLES = {
  program: "The program",
  dockerfile: "Dockerfiles and slimming",
  router: "Firewall rules",
  run: "The run",
  machine: "The machine",
  request: "The request",
  load: "The load",
  command: "A load of your own",
  targets: "Targets, databases and profile",
  gate: "The gate",
};
export type Group = keyof typeof GROUP_TITLES;

/**
 * How a value is typed in a form and on a command line.
 *
 * - `plain`: a word, a number, or true or false. Spaces around it are dropped.
 * - `verbatim`: one line of text, spaces and all.
 * - `document`: text of any number of lines. A flag also takes `@FILE`.
 * - `commas`: a list, as `a,b`.
 * - `lines`: a list. A form takes an item a line, and a flag is repeated.
 * - `words`: a list. A form splits it as a shell does, and a flag gives one item.
 * - `variables`: a mapping. A form takes `NAME=VALUE` lines, and a flag is repeated.
 * - `pairs`: the same, but the form takes each value as it stands, quotes and all.
 * - `headers`: a mapping, as `Name: value` lines.
 * - `structure`: it has no such text. It is in the form only if web/launch/editors.tsx has an editor for it.
 */
export type Notation =
  | "plain"
  | "verbatim"
  | "document"
  | "commas"
  | "lines"
  | "words"
  | "variables"
  | "pairs"
  | "headers"
  | "structure";

/** How much text a new value may hold. It is apart from the schema, which also reads stored values that may be larger. */
export interface TextLimit {
  /** For a list or a mapping: how many items it may hold, and how long each may be. */
  items?: number;
  itemBytes?: number;
  /** All of its text together. */
  bytes: number;
}

/** What a value is judged against. */
export interface Surroundings {
  settings: Record<string, unknown>;
  /** The path that the suite asks for by itself, where the suite is known. */
  standardPath?: string;
}

export interface Setting<Schema extends z.ZodType = z.ZodType> {
  /** Of a value that is given: it is neither optional nor has a default. */
  schema: Schema;
  /** What is filled in when it is left out. */
  default?: z.output<Schema>;
  /** Where nothing is filled in: what happens then, in a few words. */
  whenAbsent?: string;
  limit?: TextLimit;
  /** A list or a mapping that adds to that of unikiln.yaml. Any other value replaces it. */
  accumulates?: true;
  /** The settings of unikiln.yaml that are dropped when a flag or a request states this one. */
  replaces?: string[];
  /** Why it cannot go with the other settings that are stated in the same place, as words that start with "must". */
  conflict?(value: z.output<Schema>, surroundings: Surroundings): string | undefined;

  group: Group;
  /** Its field's name in the form. */
  label: string;
  /** Its name inside a sentence, where that is not the label in lower case. */
  term?: string;
  unit?: string;
  /** One short sentence of plain text, for `--help`, the form, editors and the docs. */
  help: string;
  /** Markdown that only the docs add. */
  details?: string;
  /** Words for each value of a choice, or for `true` and `false` where both differ from leaving it out. */
  choices?: Record<string, string>;
  /** How a list or a mapping looks in YAML, for an error to show. */
  example?: string;

  /** By default it follows from the schema: see {@link notationOf}. */
  notation?: Notation;
  /** In Commander's syntax, such as `--port <port>`. A switch may have two, for on and off. */
  flag?: string | string[];
  /** Flags that bear on it but need code of their own in cli/. The docs list them. */
  relatedFlags?: string[];
  /** `false` keeps it out of unikiln.yaml. `schema` is what editors are told, where the file has another form. */
  yaml?: false | { key?: string; schema?: z.ZodType };
  /** `main` puts its field before the folded groups, `fold` gives it a fold of its own, and `false` leaves it out. */
  form?: "main" | "fold" | false;

  /** The suites that have a use for it. By default, all. */
  suites?: SuiteName[];
  /**
   * Whether it changes the program's work, so that figures with different values belong to different series. A string
   * is the condition's name, where that is not the setting's. To change this for a released setting needs a migration.
   */
  condition: boolean | string;
  /** Whether a run that states it may still be ranked. */
  ranked: boolean;
  /** Whether to state this value changes nothing, so that it is no condition and does not prevent ranking. */
  isUsual?(value: z.output<Schema>, surroundings: Surroundings): boolean;
  /** Whether strangers see it, if the run's publisher shows the settings. Otherwise they never do. */
  shared?: true;
}

export type Table = Record<string, Setting>;

type Defaulted<Schema extends z.ZodType> = Setting<Schema> & { default: z.output<Schema> };

/** Keeps the schema's type, from which those of `RunSettings` and `BuildSettings` are made. */
export function setting<Schema extends z.ZodType>(declaration: Defaulted<Schema>): Defaulted<Schema>;
export function setting<Schema extends z.ZodType>(declaration: Setting<Schema>): Setting<Schema>;
export function setting(declaration: Setting): Setting {
  return declaration;
}

export function notationOf({ notation, schema }: Setting): Notation {
  if (notation) return notation;
  if (schema instanceof z.ZodArray) return schema.element instanceof z.ZodObject ? "structure" : "commas";
  if (schema instanceof z.ZodRecord) return "variables";
  return schema instanceof z.ZodObject ? "structure" : "plain";
}

export function flagsOf({ flag = [] }: Setting): string[] {
  return [flag].flat();
}

/** The names that a choice, or each item of a list of choices, may be. Empty for any other setting. */
export function optionsOf({ schema }: Setting): string[] {
  const item = schema instanceof z.ZodArray ? schema.element : schema;
  return item instanceof z.ZodEnum ? item.options.map(String) : [];
}

/** What holds when it is left out, as words. */
export function defaultOf(declared: Setting): string | undefined {
  const isScalarOrList = typeof declared.default !== "object" || Array.isArray(declared.default);
  return declared.whenAbsent ?? ((isScalarOrList && String(declared.default ?? "")) || undefined);
}

export function lowerFirst(words: string): string {
  return words.replace(/^[A-Z](?![A-Z])/, (letter) => letter.toLowerCase());
}

export function upperFirst(words: string): string {
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function termOf({ term, label }: Setting): string {
  return term ?? lowerFirst(label);
}
