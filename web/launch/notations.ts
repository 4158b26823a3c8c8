/** A setting's value as the text of a form's field, and back. */
import { join, split } from "shlex";
import { describeFault, fromText } from "../../core/settings/from-text.ts";
import { type Notation, notationOf, type Setting } from "../../core/settings/setting.ts";

interface Syntax {
  /** Gives the value's parts, which are still text. Throws an error whose message is the remedy. */
  read(typed: string): unknown;
  write(value: never): string;
  /** What a field's hint adds. */
  hint?: string;
  /** Of a field that has several lines. */
  rows?: number;
}

function itemsOf(typed: string, separator: string): string[] {
  return typed
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}

function readWords(typed: string): string[] {
  try {
    return split(typed);
  } catch {
    throw new Error("A quote or a backslash is left open. Close it, or put a backslash before it.");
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

/** A value that reading a line would change is quoted. */
function variableLine([name, value]: [string, unknown]): string {
  return `${name}=${/^[\s"']|\s$|[\r\n]/.test(String(value)) ? JSON.stringify(value) : value}`;
}

/** `pattern` captures a name and a value. Comments and empty lines are skipped. */
function readPairs(typed: string, pattern: RegExp, form: string): [string, string][] {
  const pairs = new Map<string, string>();
  for (const [index, line] of typed.split("\n").entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, name, value = ""] = pattern.exec(line.trim()) ?? [];
    if (!name) throw new Error(`Line ${index + 1} is not ${form}. Write one on each line.`);
    if (pairs.has(name)) throw new Error(`Line ${index + 1} sets ${name} again. Keep one of the two.`);
    pairs.set(name, value);
  }
  return [...pairs];
}

/** Takes the lines of a .env file or a shell script too: comments, `export` and quotes. */
function readVariables(typed: string): Record<string, string> {
  const pairs = readPairs(typed, /^(?:export\s+)?([^=\s]+)\s*=\s*(.*)$/, "NAME=VALUE");
  return Object.fromEntries(pairs.map(([name, value]) => [name, unquote(value)]));
}

function pairsLike(form: string, separator: string, pattern: RegExp): Syntax {
  return {
    read: (typed) => Object.fromEntries(readPairs(typed, pattern, form)),
    write: (pairs: object) =>
      Object.entries(pairs)
        .map((pair) => pair.join(separator))
        .join("\n"),
    hint: `One ${form} a line.`,
    rows: 3,
  };
}

const SYNTAXES: Record<Notation, Syntax> = {
  plain: { read: (typed) => typed.trim(), write: String },
  verbatim: { read: String, write: String },
  document: { read: String, write: String, rows: 3 },
  commas: {
    read: (typed) => itemsOf(typed, ","),
    write: (items: unknown[]) => items.join(", "),
    hint: "Separate them with commas.",
  },
  lines: {
    read: (typed) => itemsOf(typed, "\n"),
    write: (items: unknown[]) => items.join("\n"),
    hint: "One a line.",
    rows: 2,
  },
  words: {
    read: readWords,
    write: (words: string[]) => join(words),
    hint: "As in a shell, quotes keep spaces.",
  },
  variables: {
    read: readVariables,
    write: (variables: object) => Object.entries(variables).map(variableLine).join("\n"),
    hint: "One NAME=VALUE a line.",
    rows: 3,
  },
  pairs: pairsLike("NAME=VALUE", "=", /^([^=\s]+)\s*=(.*)$/),
  headers: pairsLike("Name: value", ": ", /^([^:\s]+)\s*:\s*(.*)$/),
  structure: { read: JSON.parse, write: (value) => JSON.stringify(value) },
};

export function syntaxOf(declared: Setting): Pick<Syntax, "hint" | "rows"> {
  return SYNTAXES[notationOf(declared)];
}

export function writeSetting(declared: Setting, value: unknown): string {
  return value === undefined ? "" : SYNTAXES[notationOf(declared)].write(value as never);
}

export interface Reading {
  value?: unknown;
  /** What to correct. */
  problem?: string;
}

/** A field that is left empty has no value, so that a catalog entry or a unikiln.yaml keeps its own. */
export function readSetting(declared: Setting, typed: string): Reading {
  if (!typed.trim()) return {};
  try {
    const { data, error } = fromText(declared).safeParse(SYNTAXES[notationOf(declared)].read(typed));
    return error ? { problem: describeFault(error) } : { value: data };
  } catch (error) {
    return { problem: (error as Error).message };
  }
}
