// The keys of unikiln.yaml that say how to benchmark. Like the rest, each scalar arrives as text.

import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { parseMib, RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { readPart } from "../files/content.ts";
import { reading } from "../files/file-error.ts";
import { scan } from "../files/scan.ts";
import { isFile, type Node, sizeOf } from "../files/tree.ts";
import type { RunDefaults } from "./input.ts";

const { shape } = RunSettings;
const text = z.string("must be one value; put it in quotes if it holds ': ' or starts with a bracket");
const whole = text.regex(/^\d+$/, "must be a whole number").transform(Number);
const COMPANION_FORM = "must be empty, or a mapping such as {seed: seed.sql}";
const companion = z.preprocess(
  (value) => value || {},
  z.strictObject({ seed: text.optional() }, COMPANION_FORM),
);

export const RUN_KEYS = {
  suite: shape.suite,
  protocol: shape.protocol,
  port: whole.pipe(shape.port.unwrap()).optional(),
  memory: text
    .transform(parseMib)
    .pipe(z.number("must be a size, such as 512M or 1GiB"))
    .pipe(shape.memoryMib.unwrap())
    .optional(),
  readyPath: text.pipe(shape.readyPath.unwrap()).optional(),
  path: text.pipe(shape.path.unwrap()).optional(),
  method: text.toUpperCase().pipe(shape.method.unwrap()).optional(),
  headers: z
    .record(z.string(), text, "must be a mapping, such as {Accept: text/html}")
    .pipe(shape.headers.unwrap())
    .optional(),
  body: text.pipe(shape.body.unwrap()).optional(),
  status: whole.pipe(shape.status.unwrap()).optional(),
  expect: text.pipe(shape.expect.unwrap()).optional(),
  allowDifference: z.stringbool("must be true or false").optional(),
  connections: whole.pipe(shape.connections.unwrap()).optional(),
  durationSeconds: whole.pipe(shape.durationSeconds.unwrap()).optional(),
  warmUpSeconds: whole.pipe(shape.warmUpSeconds.unwrap()).optional(),
  rate: whole.pipe(shape.rate.unwrap()).optional(),
  forms: z.array(text, "must be a list, such as [epoll, poll]").pipe(shape.forms.unwrap()).optional(),
  companions: z
    .preprocess(
      (value) => (Array.isArray(value) ? Object.fromEntries(value.map((name) => [name, {}])) : value),
      z.partialRecord(z.enum(["postgres", "redis"]), companion, "must name postgres, redis or both"),
    )
    .optional(),
};

function badSeed(name: string, why: string): UnikilnError {
  return new UnikilnError("invalid_config", `The seed file ${name} ${why}.`);
}

/** The folder may be someone else's work, so a seed must lie inside it. */
export function seedsIn(folder: string): (name: string) => Node {
  return (name) => {
    const path = reading(name, () => realpathSync(resolve(folder, name)));
    if (path.startsWith(join(realpathSync(folder), "/"))) return scan(path, undefined);
    throw badSeed(name, "must be in the folder of its unikiln.yaml");
  };
}

function readSeed(name: string, node: Node): string {
  if (!isFile(node) || sizeOf(node) > 256 * 1024) throw badSeed(name, "must be a file of at most 256 KiB");
  const seed = readPart(node, 0, sizeOf(node))
    .toString()
    .replace(/^\ufeff/, "");
  if (/[\0\ufffd]/.test(seed)) throw badSeed(name, "must be plain text in UTF-8");
  return seed;
}

/** Takes these keys out of a file's values, and reads the seeds that they name. */
export function splitRunKeys<Values extends object>(
  values: Values,
  findSeed: (name: string) => Node,
): { run: RunDefaults; rest: Omit<Values, keyof typeof RUN_KEYS> } {
  const entries = Object.entries(values);
  const run: RunDefaults = Object.fromEntries(
    entries
      .filter(([key]) => key in RUN_KEYS)
      .map(([key, value]) => [key === "memory" ? "memoryMib" : key, value]),
  );
  for (const it of Object.values(run.companions ?? {}))
    if (it.seed) it.seed = readSeed(it.seed, findSeed(it.seed));
  const rest = Object.fromEntries(entries.filter(([key]) => !(key in RUN_KEYS)));
  return { run, rest: rest as Omit<Values, keyof typeof RUN_KEYS> };
}
