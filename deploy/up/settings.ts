/** What the operator sets in the environment. All of it is checked before anything starts. */
import { isIP } from "node:net";
import type { S3Settings } from "../../api/blobs.ts";
import type { ApiOptions, Settings } from "../../api/index.ts";
import { LIMITS, type Limits } from "../../api/limits.ts";
import { UnikilnError } from "../../core/errors.ts";
import { readBootLoader } from "../../host/boot-loader.ts";
import { packageVersion } from "../../host/paths.ts";
import { origin, refuse, requiredSecret, secret, type Variables, wholeNumber } from "./variables.ts";

const LEASE_SECONDS = 30;
/** Three heartbeats. */
const SHORTEST_LEASE_SECONDS = 3;

export function readPublicUrl(env: Variables): string | undefined {
  return origin(env, "UNIKILN_PUBLIC_URL", "https://unikiln.example.com");
}

function readProxies(env: Variables): string[] | undefined {
  const ranges = env.UNIKILN_TRUSTED_PROXIES?.match(/[^\s,]+/g);
  if (!ranges) return undefined;
  if (ranges.every((range) => isIP(range.replace(/\/\d+$/, "")))) return ranges;
  throw refuse(env, "UNIKILN_TRUSTED_PROXIES", "addresses or ranges, such as 10.0.0.5,172.16.0.0/12");
}

function readLease(env: Variables): number {
  const seconds = wholeNumber(env, "UNIKILN_LEASE_SECONDS", LEASE_SECONDS) ?? LEASE_SECONDS;
  if (seconds >= SHORTEST_LEASE_SECONDS && seconds <= 3600) return seconds;
  throw refuse(env, "UNIKILN_LEASE_SECONDS", `a number from ${SHORTEST_LEASE_SECONDS} to 3600`);
}

export function readS3(env: Variables): S3Settings | undefined {
  const bucket = env.UNIKILN_S3_BUCKET?.trim();
  if (!bucket && !Object.keys(env).some((name) => name.startsWith("UNIKILN_S3_") && env[name]))
    return undefined;
  if (!bucket)
    throw new UnikilnError("invalid_config", "S3 needs UNIKILN_S3_BUCKET. Set it to the bucket's name.");
  return {
    bucket,
    endpoint: origin(env, "UNIKILN_S3_ENDPOINT", "https://s3.example.com"),
    region: env.UNIKILN_S3_REGION?.trim() || "us-east-1",
    accessKeyId: requiredSecret(env, "UNIKILN_S3_ACCESS_KEY", /./, "the id of a key to the bucket"),
    secretAccessKey: requiredSecret(env, "UNIKILN_S3_SECRET_KEY", /./, "the secret of that key"),
  };
}

function readLogLevel(env: Variables): Settings["logLevel"] {
  const level = env.UNIKILN_LOG_LEVEL?.trim().toLowerCase() || "warn";
  if (level === "warn" || level === "info") return level;
  throw refuse(env, "UNIKILN_LOG_LEVEL", "warn, or to info for a line for each request");
}

function readGitHub(env: Variables): Settings["github"] {
  const [clientId, clientSecret] = [
    env.UNIKILN_GITHUB_CLIENT_ID?.trim(),
    secret(env, "UNIKILN_GITHUB_CLIENT_SECRET"),
  ];
  if (!clientId && !clientSecret) return undefined;
  if (clientId && clientSecret && readPublicUrl(env)) return { clientId, clientSecret };
  throw new UnikilnError(
    "invalid_config",
    "GitHub sign-in needs UNIKILN_GITHUB_CLIENT_ID, UNIKILN_GITHUB_CLIENT_SECRET and UNIKILN_PUBLIC_URL. Set all three.",
  );
}

export function readSettings(env: Variables): Omit<Settings, "catalog"> & Pick<ApiOptions, "s3"> {
  const limits = Object.entries(LIMITS).map(([name, { variable, standard }]) => [
    name,
    wholeNumber(env, variable, standard) ?? standard,
  ]);
  return {
    version: packageVersion,
    readBootLoader,
    leaseSeconds: readLease(env),
    trustedProxies: readProxies(env),
    s3: readS3(env),
    limits: Object.fromEntries(limits) as Limits,
    logLevel: readLogLevel(env),
    publicUrl: readPublicUrl(env),
    github: readGitHub(env),
    retentionDays: wholeNumber(env, "UNIKILN_RETENTION_DAYS", 90),
  };
}
