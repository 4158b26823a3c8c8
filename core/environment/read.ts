/** Turns a process's environment into typed values. host/environment.ts and client/environment.ts supply the process. */
import type { z } from "zod";
import { invalidConfig, type UnikilnError } from "../errors.ts";
import { decodeText } from "../text.ts";
import { type Role, VARIABLES, type Variable, type VariableName, variablesReadBy } from "./variables.ts";

type ValueOf<Declared> = Declared extends { kind: { schema: infer Schema } }
  ? z.output<Schema> | (Declared extends { default: string } ? never : undefined)
  : never;

/** Reading a variable that is set wrongly throws a `UnikilnError`. One that is empty counts as not set. */
export type Environment = { readonly [Name in VariableName]: ValueOf<(typeof VARIABLES)[Name]> };

type Texts = Readonly<Record<string, string | undefined>>;
type ReadFile = (path: string) => Uint8Array;

/** Asks for a variable without showing what it holds. */
function askFor(name: VariableName): UnikilnError {
  const { kind, secret }: Variable = VARIABLES[name];
  return invalidConfig(
    `Set ${name}${secret ? `, or the file that ${name}_FILE names,` : ""} to ${kind.expected}.`,
  );
}

const unlessBlank = (text: string | undefined): string | undefined => (text?.trim() ? text : undefined);

function textInFile(name: VariableName, texts: Texts, readFile: ReadFile): string | undefined {
  const path = texts[`${name}_FILE`]?.trim();
  if (!path) return undefined;
  try {
    return unlessBlank(decodeText(readFile(path)));
  } catch (error) {
    const { code } = error as { code?: string };
    throw invalidConfig(`${name}_FILE is "${path}". Set it to a file that this user can read (${code}).`);
  }
}

function parse(name: VariableName, texts: Texts, readFile: ReadFile): unknown {
  const { kind, secret, default: fallback }: Variable = VARIABLES[name];
  const text = unlessBlank(texts[name]) ?? (secret && textInFile(name, texts, readFile)) ?? fallback;
  if (text === undefined) return undefined;
  const parsed = kind.schema.safeParse(text);
  if (parsed.success) return parsed.data;
  throw secret
    ? askFor(name)
    : invalidConfig(`${name} is "${text}". Set it to ${kind.expected}, or unset it.`);
}

/** Each variable is parsed, and its file read, once. It is parsed again only if its entry in `texts` changes. */
export function readEnvironment(texts: Texts, readFile: ReadFile): Environment {
  const environment = {};
  for (const name of Object.keys(VARIABLES) as VariableName[]) {
    let last: { given: string; value: unknown } | undefined;
    Object.defineProperty(environment, name, {
      get() {
        const given = JSON.stringify([texts[name], texts[`${name}_FILE`]]);
        if (last?.given !== given) last = { given, value: parse(name, texts, readFile) };
        return last.value;
      },
    });
  }
  return environment as Environment;
}

/** What a process would have if nothing were set. */
export const DEFAULTS: Environment = readEnvironment({}, () => new Uint8Array());

/** Parses all that these roles read, so that a mistake shows at the start. The error names every one. */
export function checkVariables(environment: Environment, roles: readonly Role[]): void {
  const mistakes: string[] = [];
  for (const name of variablesReadBy(roles)) {
    try {
      void environment[name];
    } catch (error) {
      mistakes.push((error as Error).message);
    }
  }
  if (mistakes.length > 0) throw invalidConfig(mistakes.join("\n"));
}

/** The value of a variable that the caller cannot do without. */
export function required<Name extends VariableName>(
  environment: Environment,
  name: Name,
): NonNullable<Environment[Name]> {
  const value = environment[name];
  if (value === undefined || value === null) throw askFor(name);
  return value;
}
