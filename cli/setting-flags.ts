/** Makes Commander's options from the declarations in core/settings, and reads the settings back out of them. */
import { readFileSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { z } from "zod";
import { reading } from "../client/files/file-error.ts";
import { describeFault, fromText } from "../core/settings/from-text.ts";
import {
  defaultOf,
  flagsOf,
  GROUP_TITLES,
  type Group,
  lowerFirst,
  type Notation,
  notationOf,
  optionsOf,
  type Setting,
  type Table,
} from "../core/settings/setting.ts";
import { decodeText, requireIntact } from "../core/text.ts";

export function checkFlag<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new InvalidArgumentError(describeFault(parsed.error));
  return parsed.data;
}

function readPair(text: string): Record<string, string> {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { [text.slice(0, equals)]: text.slice(equals + 1) };
}

/** As in curl, `@FILE` stands for the file's text. */
function readDocument(text: string): string {
  if (!text.startsWith("@")) return text;
  const path = text.slice(1);
  return requireIntact(decodeText(reading(path, () => readFileSync(path))), path);
}

/** Splits one use of a flag into its parts, which are still text. A notation that is absent has just one. */
const SPLITTERS: Partial<Record<Notation, (text: string) => unknown>> = {
  commas: (text) => text.split(",").map((item) => item.trim()),
  lines: (text) => [text],
  words: (text) => [text],
  variables: readPair,
  pairs: readPair,
  document: readDocument,
};

function isRepeatable(declared: Setting): boolean {
  return ["lines", "variables", "pairs"].includes(notationOf(declared));
}

export function flagParser(declared: Setting): (text: string, previous?: unknown) => unknown {
  const split = SPLITTERS[notationOf(declared)] ?? String;
  return (text, previous) => {
    const value = checkFlag(fromText(declared), split(text));
    if (!previous || !isRepeatable(declared)) return value;
    const all = Array.isArray(previous) ? previous.concat(value) : Object.assign({}, previous, value);
    return checkFlag(declared.schema, all);
  };
}

function optionOf(declared: Setting, usage: string): Option {
  const option = new Option(usage);
  const inline = (sentence: string): string => lowerFirst(sentence).replace(/\.$/, "");
  if (!option.required) {
    option.description = inline(declared.choices?.[String(!option.negate)] ?? declared.help);
    return option;
  }
  const [names, absent] = [optionsOf(declared), defaultOf(declared)];
  const notes = [
    names.length > 0 && `(${names.join(", ")})`,
    notationOf(declared) === "document" && "(or @FILE)",
    isRepeatable(declared) && "(repeatable)",
    absent && `(default: ${absent})`,
  ];
  option.description = [inline(declared.help), ...notes].filter(Boolean).join(" ");
  return option.argParser(flagParser(declared));
}

export function optionsFor(table: Table, group: Group): Option[] {
  return Object.values(table)
    .filter((declared) => declared.group === group)
    .flatMap((declared) => flagsOf(declared).map((usage) => optionOf(declared, usage)));
}

/** Adds a group's flags under its title. Options that are added next come under that title too. */
export function addGroup(command: Command, table: Table, group: Group): Command {
  command.optionsGroup(`${GROUP_TITLES[group]}:`);
  for (const option of optionsFor(table, group)) command.addOption(option);
  return command;
}

/** The settings that flags gave, by their own names. The rest are left out, so that they can come from the input. */
export function valuesOf<Of extends Table>(
  table: Of,
  options: object,
): { [Name in keyof Of]?: z.output<Of[Name]["schema"]> } {
  const given = Object.entries(table).flatMap(([name, declared]) => {
    const [usage] = flagsOf(declared);
    if (!usage) return [];
    const option = new Option(usage);
    const value: unknown = Reflect.get(options, option.attributeName());
    // Commander fills in `true` for a switch that has only a `--no-` form.
    return value === undefined || (option.negate && value === true) ? [] : [[name, value]];
  });
  return Object.fromEntries(given);
}
