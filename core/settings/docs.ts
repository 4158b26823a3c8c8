/** The tables of docs/settings.md, as rows of Markdown cells with the heading first. */
import { z } from "zod";
import { describeLimit } from "../text-limits.ts";
import { rangeOf } from "./from-text.ts";
import { ALL_SETTINGS } from "./index.ts";
import { defaultOf, flagsOf, GROUP_TITLES, type Group, optionsOf, type Setting } from "./setting.ts";
import { yamlKeyOf } from "./yaml.ts";

const ENTRIES = Object.entries(ALL_SETTINGS);

const code = (words: string[]): string => words.map((word) => `\`${word}\``).join(", ");

function valuesOf(declared: Setting): string | undefined {
  const { schema, unit } = declared;
  const options = optionsOf(declared);
  if (options.length > 0) return `${schema instanceof z.ZodArray ? "Any" : "One"} of ${code(options)}.`;
  const range = schema instanceof z.ZodNumber && rangeOf(schema);
  return range ? `${range.replace("from", "From")}${unit ? ` ${unit}` : ""}.` : undefined;
}

function rowOf(name: string, declared: Setting): string[] {
  const { help, details, suites, relatedFlags = [] } = declared;
  const key = yamlKeyOf(name, declared);
  const meaning = [
    help.replaceAll("*", "\\*"),
    valuesOf(declared),
    details,
    suites && `For ${code(suites)}.`,
  ];
  return [
    code([name]),
    code([...flagsOf(declared).map((usage) => usage.replace(/ <.*/, "")), ...relatedFlags]),
    key === name ? "Yes" : key ? `As ${code([key])}` : "No",
    defaultOf(declared) ?? "",
    meaning.filter(Boolean).join(" "),
  ];
}

function groupTable(group: Group): string[][] {
  const rows = ENTRIES.filter(([, it]) => it.group === group).map(([name, it]) => rowOf(name, it));
  return [["Setting", "Flag", "In YAML", "Default", "Meaning"], ...rows];
}

function effectsTable(): string[][] {
  const those = (test: (declared: Setting) => unknown): string =>
    code(ENTRIES.filter(([, it]) => test(it)).map(([name]) => name));
  return [
    ["Effect", "Settings"],
    ["The run is not ranked", those((it) => !it.ranked)],
    ["The figures form a series of their own", those((it) => it.condition)],
    ["Strangers see it, if the publisher shows the settings", those((it) => it.shared)],
    ["It adds to the value in `unikiln.yaml`", those((it) => it.accumulates)],
  ];
}

function limitsTable(): string[][] {
  const rows = ENTRIES.flatMap(([name, { schema, limit }]) => {
    const length = schema instanceof z.ZodString && schema.maxLength;
    if (limit) return [[code([name]), describeLimit(limit)]];
    return length ? [[code([name]), `${length.toLocaleString("en-US")} characters`]] : [];
  });
  return [["Setting", "At most"], ...rows];
}

/** By the name in the page's marker. */
export const SETTINGS_TABLES: Record<string, () => string[][]> = {
  ...Object.fromEntries(Object.keys(GROUP_TITLES).map((group) => [group, () => groupTable(group as Group)])),
  effects: effectsTable,
  limits: limitsTable,
};
