// Reads unikiln.yaml. Every scalar is read as the text that was typed, so `1.10` and `0755` reach the program intact.

import { readFileSync, statSync } from "node:fs";
import { dirname, posix, resolve } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import type { BuildSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { withoutConflicts } from "../../core/settings/conflicts.ts";
import { scalarText } from "../../core/settings/from-text.ts";
import { SETTING_KEYS, splitSettings } from "../../core/settings/yaml.ts";
import { decodeSource } from "../../core/text.ts";
import { MAX_EXTRA_FILES, withinTextLimits } from "../../core/text-limits.ts";
import { readPart } from "../files/content.ts";
import { reading } from "../files/file-error.ts";
import { withinTimeLimit } from "../files/time-limit.ts";
import { type Node, newFile, sizeOf } from "../files/tree.ts";
import type { ExtraFile, RunDefaults } from "./input.ts";
import { type RuleFolder, readRules, rulesOnHost } from "./rules.ts";
import { readSeed, seedsIn } from "./seeds.ts";
import { parseYaml } from "./yaml.ts";

export const CONFIG_NAME = "unikiln.yaml";
const MAX_CONFIG_BYTES = 256 * 1024;

export interface Config {
  path: string;
  description?: string;
  program?: string;
  files: ExtraFile[];
  settings: Partial<BuildSettings>;
  run: RunDefaults;
}

/**
 * Reads `HOST:GUEST`, or one absolute path that stands for both. Either side may hold a colon, since only the
 * guest's side must start with a slash.
 */
export function parseExtraFile(text: string): ExtraFile | undefined {
  const [, host, guest] = /^(.+?):(\/.*)$/s.exec(text) ?? [];
  if (host && guest) return { host, guest };
  return /^\/[^:]+$/.test(text) ? { host: text, guest: text } : undefined;
}

const FILE_FORM = "must be HOST:GUEST with no space after the colon, where GUEST starts with '/'";

const Schema = z.strictObject(
  {
    description: scalarText.optional(),
    program: scalarText.optional(),
    files: z
      .array(
        z.string(FILE_FORM).transform(parseExtraFile).pipe(z.custom<ExtraFile>(Boolean, FILE_FORM)),
        'must be a list, such as ["static:/srv/static"]',
      )
      .max(MAX_EXTRA_FILES, `must have at most ${MAX_EXTRA_FILES} items`)
      .default([]),
    ...SETTING_KEYS,
  },
  "must be a mapping, with lines such as 'port: 8080'",
);

export const CONFIG_KEYS: string[] = Object.keys(Schema.shape);

/** The first thing wrong, as words that follow the name of where it was found. */
export function describeIssue({ issues: [issue] }: z.ZodError): string {
  if (issue?.code === "unrecognized_keys" && issue.path.length === 0) {
    const key = issue.keys[0]?.slice(0, 100) ?? "";
    const nearest = closest(key, CONFIG_KEYS);
    const swapped = CONFIG_KEYS.find((known) => [...known].sort().join() === [...key].sort().join());
    const guess =
      swapped ??
      CONFIG_KEYS.find((known) => distance(key.toLowerCase(), known.toLowerCase()) < 2) ??
      CONFIG_KEYS.find((known) => key.startsWith(known)) ??
      nearest;
    return `"${key}" is not a known key: the nearest is "${guess}". The keys are ${CONFIG_KEYS.join(", ")}`;
  }
  const where = issue?.path.map((key) => (typeof key === "number" ? `item ${key + 1}` : `"${String(key)}"`));
  if (issue?.code === "unrecognized_keys" && !issue.message.startsWith("must"))
    return `${where?.join(" ")} must not have the key "${issue.keys[0]?.slice(0, 100)}"`;
  const message = issue?.code === "invalid_key" ? issue.issues[0]?.message : issue?.message;
  return `${where?.join(" ") || "the file"}${message?.startsWith("must") ? "" : ":"} ${message}`;
}

/** A key with nothing after it, as when its items are commented out, counts as absent. */
function withoutEmptyKeys(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(
    Object.entries(value).filter(([key, item]) => !(key in Schema.shape) || (item ?? "") !== ""),
  );
}

/** Its paths stay as they were written. */
export function parseConfig(
  file: Node,
  path: string,
  findSeed: (name: string) => Node,
  findRules: (folder: string) => RuleFolder,
): Config {
  const refuse = (reason: string): UnikilnError =>
    new UnikilnError("invalid_config", `In ${path}, ${reason}.`);
  if (sizeOf(file) > MAX_CONFIG_BYTES) {
    throw refuse("there is over 256 KiB of text. Shorten it, and put data in files of its own");
  }
  const source = decodeSource(readPart(file, 0, MAX_CONFIG_BYTES), path);
  const values = withinTimeLimit(`Reading ${path}`, "Simplify it", () => parseYaml(source, refuse));
  const parsed = Schema.superRefine(withinTextLimits)
    .superRefine(withoutConflicts)
    .safeParse(withoutEmptyKeys(values));
  if (!parsed.success) throw refuse(describeIssue(parsed.error));
  const { description, program, files } = parsed.data;
  const { settings, run } = splitSettings(parsed.data);
  // These name files, where the API takes their text.
  if (settings.rules)
    settings.rules = readRules(
      findSeed(settings.rules),
      settings.rules,
      findRules(posix.dirname(settings.rules)),
    );
  for (const companion of Object.values(run.companions ?? {}))
    if (companion.seed) companion.seed = readSeed(companion.seed, findSeed(companion.seed));
  return { path, description, program, files, settings, run };
}

export function readConfig(path: string): Config {
  const { size } = reading(path, () => statSync(path));
  const content =
    size > MAX_CONFIG_BYTES
      ? { path: Buffer.from(path), bytes: size }
      : reading(path, () => readFileSync(path));
  const config = parseConfig(newFile(content), path, seedsIn(dirname(path)), (folder) =>
    rulesOnHost(resolve(dirname(path), folder)),
  );
  const folder = dirname(path);
  return {
    ...config,
    program: config.program && resolve(folder, config.program),
    files: config.files.map(({ host, guest }) => ({ host: resolve(folder, host), guest })),
  };
}
