/** A build's secret variables. They are opened only for a worker that boots its image. */
import { createHmac } from "node:crypto";
import type { Environment } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { ServiceKey } from "../accounts/keys.ts";
import type { Database } from "../database/tables.ts";
import { storedJson } from "../database/text.ts";

/** No secret's name holds a space, so none of the project's own opens as this. */
const ownerIn = (projectId: string): string => `${projectId}/secret variables`;

/** Without the service's key, a fingerprint cannot be used to test a guess. */
export function fingerprintsOf(
  key: ServiceKey,
  projectId: string,
  env: Environment = {},
): Record<string, string> {
  const hash = (variable: string[]): string =>
    createHmac("sha256", key.derive("fingerprints"))
      .update(JSON.stringify([projectId, ...variable]))
      .digest("hex");
  return Object.fromEntries(Object.entries(env).map((variable) => [variable[0], hash(variable).slice(0, 8)]));
}

/** The columns of `builds` that hold them. */
export function sealSecretEnv(key: ServiceKey, projectId: string, env: Environment) {
  if (Object.keys(env).length === 0) return { sealed_env: null, secret_fingerprints: null };
  return {
    sealed_env: key.seal(JSON.stringify(env), ownerIn(projectId)),
    secret_fingerprints: storedJson(fingerprintsOf(key, projectId, env)),
  };
}

export async function openSecretEnv(
  db: Database,
  key: ServiceKey,
  projectId: string,
  buildId: string,
): Promise<Environment> {
  const { sealed_env } = await db
    .selectFrom("builds")
    .select("sealed_env")
    .where("id", "=", buildId)
    .executeTakeFirstOrThrow();
  const text = sealed_env ? key.open(sealed_env, ownerIn(projectId)) : "{}";
  if (text !== undefined) return JSON.parse(text);
  throw new UnikilnError(
    "invalid_config",
    "The build's secret variables were stored under another key than the service now has. Submit it again.",
  );
}
