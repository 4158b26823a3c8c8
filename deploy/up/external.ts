/** The settings of an API that is a process of its own, on servers that someone else runs. */
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import pg from "pg";
import { isOutage } from "../../api/database/connect.ts";
import type { ApiOptions, Connection } from "../../api/index.ts";
import { required } from "../../core/environment/read.ts";
import { UnikilnError } from "../../core/errors.ts";
import { environment } from "../../host/environment.ts";

export function isExternal(): boolean {
  return environment.UNIKILN_DATABASE_URL !== undefined;
}

/** `up` would ignore these, and `admin` would not. */
export function refuseExternal(): void {
  const names = ["UNIKILN_DATABASE_URL", "UNIKILN_TLS_CERT", "UNIKILN_TLS_KEY"] as const;
  const name = names.find((each) => environment[each]);
  if (name)
    throw new UnikilnError("invalid_config", `${name} is for \`unikiln api\`. Use that, or unset it.`);
}

export function readDatabase(): Connection {
  return { connectionString: required(environment, "UNIKILN_DATABASE_URL"), keepAlive: true };
}

/** Throws the error again, as a sentence if the database is out of reach or refuses us. */
export function explainDatabaseError(error: NodeJS.ErrnoException): never {
  if (!isOutage(error) && !(error instanceof pg.DatabaseError)) throw error;
  throw new UnikilnError(
    "unavailable",
    `The database cannot be used (${error.message || error.code}). Check UNIKILN_DATABASE_URL.`,
    { cause: error },
  );
}

export function readServiceKey(): string {
  return required(environment, "UNIKILN_SERVICE_KEY");
}

function readTls(): ApiOptions["tls"] {
  const { UNIKILN_TLS_CERT: cert, UNIKILN_TLS_KEY: key } = environment;
  if (!cert && !key) return undefined;
  if (!cert || !key || !environment.UNIKILN_PUBLIC_URL?.startsWith("https:")) {
    throw new UnikilnError(
      "invalid_config",
      "TLS needs UNIKILN_TLS_CERT_FILE, UNIKILN_TLS_KEY_FILE and a UNIKILN_PUBLIC_URL with https. Set all three.",
    );
  }
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new UnikilnError(
      "invalid_config",
      `UNIKILN_TLS_CERT_FILE and UNIKILN_TLS_KEY_FILE must name a certificate and its key, in PEM (${(error as Error).message}).`,
    );
  }
  return { cert, key };
}

export function readExternal(
  root: string,
): Pick<ApiOptions, "postgres" | "redis" | "serviceKey" | "pages" | "tls" | "blobFolder"> {
  return {
    postgres: readDatabase(),
    redis: required(environment, "UNIKILN_REDIS"),
    serviceKey: readServiceKey(),
    pages: environment.UNIKILN_PAGES_URL,
    tls: readTls(),
    blobFolder: join(root, "blobs"),
  };
}
