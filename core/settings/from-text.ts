/**
 * Flags, forms and unikiln.yaml give every scalar as the text that was typed, so that `1.10` and `0755` reach a program
 * intact. This turns such text into the types that a schema asks for, at any depth.
 */
import { z } from "zod";

export const scalarText = z.string({
  error: ({ input }) =>
    input === undefined
      ? "must be given"
      : "must be one value; put it in quotes if it holds ': ' or starts with a bracket",
});

const OWN_READERS = new WeakMap<z.core.$ZodType, z.ZodType>();

/** Gives a schema its own way to read text, such as a size with a unit. What `reader` gives is then checked by it. */
export function writtenAs<Schema extends z.ZodType>(schema: Schema, reader: z.ZodType): Schema {
  OWN_READERS.set(schema, reader);
  return schema;
}

/** "from 1 to 600", or nothing for a number that lacks either bound. */
export function rangeOf({ minValue, maxValue }: z.ZodNumber): string | undefined {
  const isBound = (value: number | null): boolean => Math.abs(value ?? Infinity) < Number.MAX_SAFE_INTEGER;
  return isBound(minValue) && isBound(maxValue) ? `from ${minValue} to ${maxValue}` : undefined;
}

function numberReader(isWhole: boolean, range?: string): z.ZodType {
  const rule = [isWhole ? "must be a whole number" : "must be a number", range].filter(Boolean).join(" ");
  const error = ({ input }: { input?: unknown }): string =>
    /^[\d.]+ ?[a-z%]+$/i.test(String(input)) ? `${rule}, with no unit` : rule;
  return scalarText.regex(isWhole ? /^\d+$/ : /^\d+(\.\d+)?$/, { error }).transform(Number);
}

function readerOf(schema: z.core.$ZodType, example?: string): z.ZodType {
  const own = OWN_READERS.get(schema);
  if (own) return own;
  const suchAs = example ? `, such as ${example}` : "";
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return readerOf(schema.unwrap());
  if (schema instanceof z.ZodNumber) return numberReader(schema.format === "safeint", rangeOf(schema));
  if (schema instanceof z.ZodLiteral && typeof [...schema.values][0] === "number") return numberReader(true);
  if (schema instanceof z.ZodBoolean) return z.stringbool("must be true or false");
  if (schema instanceof z.ZodArray) return z.array(readerOf(schema.element), `must be a list${suchAs}`);
  if (schema instanceof z.ZodRecord)
    return z.record(z.string(), readerOf(schema.valueType), `must be a mapping${suchAs}`);
  if (schema instanceof z.ZodObject) {
    const fields = Object.entries(schema.shape).map(([key, field]) => [
      key,
      z.safeParse(field, undefined).success ? readerOf(field).optional() : readerOf(field),
    ]);
    return z.looseObject(Object.fromEntries(fields), `must be a mapping${suchAs}`);
  }
  if (schema instanceof z.ZodEnum) {
    const { options } = schema;
    return scalarText.refine((name) => options.includes(name), `must be one of ${options.join(", ")}`);
  }
  return schema instanceof z.ZodString ? scalarText : z.unknown();
}

/** The schema for a setting's value when each of its scalars is text. */
export function fromText({ schema, example }: { schema: z.ZodType; example?: string }): z.ZodType {
  return readerOf(schema, example).pipe(schema);
}

/** The first thing wrong with a value, as a sentence about "it". */
export function describeFault({ issues: [issue] }: z.ZodError): string {
  const message = (issue?.code === "invalid_key" ? issue.issues[0] : issue)?.message ?? "";
  const subject = issue?.code === "invalid_key" ? "Each name" : issue?.path.length ? "Each item" : "It";
  return `${message.replace(/^must/, `${subject} must`)}.`;
}
