/** The settings of an API that is a process of its own, on servers that someone else runs. */
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import pg from "pg";
import { isOutage } from "../../api/database/connect.ts";
import type { ApiOptions, Connection } from "../../api/index.ts";
import { UnikilnError } from "../../core/errors.ts";
import { readPublicUrl } from "./settings.ts";
import { origin, requiredSecret, secret, type Variables } from "./variables.ts";

const DATABASE = "UNIKILN_DATABASE_URL";
const [CERTIFICATE, PRIVATE_KEY] = ["UNIKILN_TLS_CERT", "UNIKILN_TLS_KEY"];

export function isExternal(env: Variables): boolean {
  return secret(env, DATABASE) !== undefined;
}

/** `up` would ignore these, and `admin` would not. */
export function refuseExternal(env: Variables): void {
  const name = [DATABASE, CERTIFICATE, PRIVATE_KEY].find((each) => secret(env, each));
  if (name)
    throw new UnikilnError("invalid_config", `${name} is for \`unikiln api\`. Use that, or unset it.`);
}

export function readDatabase(env: Variables): Connection {
  const example = "a URL such as postgres://USER:PASSWORD@HOST/DATABASE";
  return { connectionString: requiredSecret(env, DATABASE, /^postgres(ql)?:\/\//, example), keepAlive: true };
}

/** Throws the error again, as a sentence if the database is out of reach or refuses us. */
export function explainDatabaseError(error: NodeJS.ErrnoException): never {
  if (!isOutage(error) && !(error instanceof pg.DatabaseError)) throw error;
  throw new UnikilnError(
    "unavailable",
    `The database cannot be used (${error.message || error.code}). Check ${DATABASE}.`,
    { cause: error },
  );
}

export function readServiceKey(env: Variables): string {
  const remedy = "32 random characters or more, the same for every API process";
  return requiredSecret(env, "UNIKILN_SERVICE_KEY", /^.{32,}$/, remedy);
}

function readTls(env: Variables): ApiOptions["tls"] {
  const [cert, key] = [secret(env, CERTIFICATE), secret(env, PRIVATE_KEY)];
  if (!cert && !key) return undefined;
  if (!cert || !key || !readPublicUrl(env)?.startsWith("https:")) {
    throw new UnikilnError(
      "invalid_config",
      `TLS needs ${CERTIFICATE}_FILE, ${PRIVATE_KEY}_FILE and a UNIKILN_PUBLIC_URL with https. Set all three.`,
    );
  }
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new UnikilnError(
      "invalid_config",
      `${CERTIFICATE}_FILE and ${PRIVATE_KEY}_FILE must name a certificate and its key, in PEM (${(error as Error).message}).`,
    );
  }
  return { cert, key };
}

export function readExternal(
  env: Variables,
  root: string,
): Pick<ApiOptions, "postgres" | "redis" | "serviceKey" | "pages" | "tls" | "blobFolder"> {
  return {
    postgres: readDatabase(env),
    redis: requiredSecret(env, "UNIKILN_REDIS", /^(rediss?:\/)?\//, "a URL such as redis://:PASSWORD@HOST"),
    serviceKey: readServiceKey(env),
    pages: origin(env, "UNIKILN_PAGES_URL", "http://127.0.0.1:7071"),
    tls: readTls(env),
    blobFolder: join(root, "blobs"),
  };
}
