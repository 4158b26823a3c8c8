/** The API's settings, from the environment. Each variable is checked by its declaration, and their combinations here. */
import type { S3Settings } from "../../api/blobs.ts";
import type { ApiOptions, Settings } from "../../api/index.ts";
import { limitsIn } from "../../api/limits.ts";
import { required } from "../../core/environment/read.ts";
import { UnikilnError } from "../../core/errors.ts";
import { readBootLoader } from "../../host/boot-loader.ts";
import { environment, rawEnvironment } from "../../host/environment.ts";
import { packageVersion, submitBundlePath } from "../../host/paths.ts";

/** Any one of its variables asks for S3, so that a forgotten bucket does not quietly leave the files on disk. */
export function readS3(): S3Settings | undefined {
  if (!Object.entries(rawEnvironment).some(([name, text]) => name.startsWith("UNIKILN_S3_") && text))
    return undefined;
  return {
    bucket: required(environment, "UNIKILN_S3_BUCKET"),
    endpoint: environment.UNIKILN_S3_ENDPOINT,
    region: environment.UNIKILN_S3_REGION,
    accessKeyId: required(environment, "UNIKILN_S3_ACCESS_KEY"),
    secretAccessKey: required(environment, "UNIKILN_S3_SECRET_KEY"),
  };
}

function readGitHub(): Settings["github"] {
  const { UNIKILN_GITHUB_CLIENT_ID: clientId, UNIKILN_GITHUB_CLIENT_SECRET: clientSecret } = environment;
  if (!clientId && !clientSecret) return undefined;
  if (clientId && clientSecret && environment.UNIKILN_PUBLIC_URL) return { clientId, clientSecret };
  throw new UnikilnError(
    "invalid_config",
    "GitHub sign-in needs UNIKILN_GITHUB_CLIENT_ID, UNIKILN_GITHUB_CLIENT_SECRET and UNIKILN_PUBLIC_URL. Set all three.",
  );
}

export function readSettings(): Omit<Settings, "catalog"> & Pick<ApiOptions, "s3"> {
  return {
    version: packageVersion,
    readBootLoader,
    submitBundle: submitBundlePath,
    leaseSeconds: environment.UNIKILN_LEASE_SECONDS,
    trustedProxies: environment.UNIKILN_TRUSTED_PROXIES,
    s3: readS3(),
    limits: limitsIn(environment),
    logLevel: environment.UNIKILN_LOG_LEVEL,
    publicUrl: environment.UNIKILN_PUBLIC_URL,
    github: readGitHub(),
    retentionDays: environment.UNIKILN_RETENTION_DAYS,
  };
}
