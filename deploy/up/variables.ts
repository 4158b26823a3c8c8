/** Reading one variable of the operator's. A refusal names it, and says what it should be. */
import { readFileSync } from "node:fs";
import { UnikilnError } from "../../core/errors.ts";

export type Variables = NodeJS.ProcessEnv;

export function refuse(env: Variables, name: string, remedy: string): UnikilnError {
  return new UnikilnError("invalid_config", `${name} is "${env[name]}". Set it to ${remedy}.`);
}

export function wholeNumber(env: Variables, name: string, example: number): number | undefined {
  const text = env[name]?.trim();
  if (!text) return undefined;
  if (/^[1-9]\d{0,7}$/.test(text)) return Number(text);
  throw refuse(env, name, `a whole number above 0, such as ${example}`);
}

export function origin(env: Variables, name: string, example: string): string | undefined {
  const text = env[name]?.trim();
  if (!text) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol.startsWith("http") && url.href === `${url.origin}/`) return url.origin;
  throw refuse(env, name, `an address with no path, such as ${example}`);
}

/** The value of NAME, or else what the file NAME_FILE holds. No refusal shows it. */
export function secret(env: Variables, name: string): string | undefined {
  const [text, path] = [env[name]?.trim(), env[`${name}_FILE`]];
  if (text || !path) return text || undefined;
  try {
    return readFileSync(path, "utf8").trim() || undefined;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw refuse(env, `${name}_FILE`, `a file that this user can read (${code})`);
  }
}

export function requiredSecret(env: Variables, name: string, shape: RegExp, remedy: string): string {
  const text = secret(env, name);
  if (text && shape.test(text)) return text;
  throw new UnikilnError("invalid_config", `Set ${name}, or the file that ${name}_FILE names, to ${remedy}.`);
}
