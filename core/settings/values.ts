/** Schemas that several settings are made of. A message starts with "must", so that it can follow a setting's name. */
import { z } from "zod";

export const KIB = 1024;
export const MAX_PATH_BYTES = 4095;

export const text = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");
export const guestPath = text.regex(/^\//, "must be an absolute path");
export const shortName = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,31}$/, "must be a short name of lower-case letters, digits and '-'");

export const MetricName = z
  .string()
  .regex(/^[A-Za-z][\w.-]{0,63}$/, "must be a letter and then up to 63 letters, digits, '_', '.' and '-'");

export const Environment = z.record(text.regex(/^[^=]+$/, "must not be empty or hold '='"), text);
export type Environment = z.infer<typeof Environment>;

export function wholeNumber(least: number, most: number): z.ZodInt {
  const message = `must be from ${least} to ${most}`;
  return z.int().min(least, message).max(most, message);
}

/** One of a table's keys. */
export function oneOf<Name extends string>(table: Record<Name, unknown>): z.ZodEnum<{ [Key in Name]: Key }> {
  const names = Object.keys(table) as Name[];
  return z.enum(names, `must be one of ${names.join(", ")}`) as z.ZodEnum<{ [Key in Name]: Key }>;
}

/** The words for each entry of a table, as a setting's `choices`. */
export function choicesOf<Entry>(
  table: Record<string, Entry>,
  wordsOf: (entry: Entry, name: string) => string,
): Record<string, string> {
  return Object.fromEntries(Object.entries(table).map(([name, entry]) => [name, wordsOf(entry, name)]));
}

export function allDiffer(values: unknown[]): boolean {
  return new Set(values).size === values.length;
}

/** Reads `512`, `512M`, `512MiB`, `512 MB` or `1.5G` as MiB. Units are binary, as in Docker. */
export function parseMib(size: string): number | undefined {
  const [, amount, unit = "m"] = /^(\d+(?:\.\d+)?) ?(?:([mg])i?b?)?$/i.exec(size.trim()) ?? [];
  const mib = Number(amount) * (unit.toLowerCase() === "g" ? 1024 : 1);
  return Number.isInteger(mib) ? mib : undefined;
}
