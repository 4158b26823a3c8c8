/** What the operator sets in the environment. All of it is checked before anything starts. */
import type { Settings } from "../../api/index.ts";
import { LIMITS, type Limits } from "../../api/limits.ts";
import { UnikilnError } from "../../core/errors.ts";

type Variables = NodeJS.ProcessEnv;

function refuse(env: Variables, name: string, remedy: string): UnikilnError {
  return new UnikilnError("invalid_config", `${name} is "${env[name]}". Set it to ${remedy}.`);
}

function wholeNumber(env: Variables, name: string, example: number): number | undefined {
  const text = env[name]?.trim();
  if (!text) return undefined;
  if (/^[1-9]\d{0,7}$/.test(text)) return Number(text);
  throw refuse(env, name, `a whole number above 0, such as ${example}`);
}

function readPublicUrl(env: Variables): string | undefined {
  const text = env.UNIKILN_PUBLIC_URL?.trim();
  if (!text) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol.startsWith("http") && url.href === `${url.origin}/`) return url.origin;
  throw refuse(env, "UNIKILN_PUBLIC_URL", "an address with no path, such as https://unikiln.example.com");
}

function readLogLevel(env: Variables): Settings["logLevel"] {
  const level = env.UNIKILN_LOG_LEVEL?.trim().toLowerCase() || "warn";
  if (level === "warn" || level === "info") return level;
  throw refuse(env, "UNIKILN_LOG_LEVEL", "warn, or to info for a line for each request");
}

function readGitHub(env: Variables): Settings["github"] {
  const [clientId, clientSecret] = [
    env.UNIKILN_GITHUB_CLIENT_ID?.trim(),
    env.UNIKILN_GITHUB_CLIENT_SECRET?.trim(),
  ];
  if (!clientId && !clientSecret) return undefined;
  if (clientId && clientSecret && readPublicUrl(env)) return { clientId, clientSecret };
  throw new UnikilnError(
    "invalid_config",
    "GitHub sign-in needs UNIKILN_GITHUB_CLIENT_ID, UNIKILN_GITHUB_CLIENT_SECRET and UNIKILN_PUBLIC_URL. Set all three.",
  );
}

export function readSettings(
  env: Variables,
): Pick<Settings, "limits" | "publicUrl" | "github" | "retentionDays" | "logLevel"> {
  const limits = Object.entries(LIMITS).map(([name, { variable, standard }]) => [
    name,
    wholeNumber(env, variable, standard) ?? standard,
  ]);
  return {
    limits: Object.fromEntries(limits) as Limits,
    logLevel: readLogLevel(env),
    publicUrl: readPublicUrl(env),
    github: readGitHub(env),
    retentionDays: wholeNumber(env, "UNIKILN_RETENTION_DAYS", 90),
  };
}
