import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { NoSuchKey, NotFound, S3 } from "@aws-sdk/client-s3";
import { UnikilnError } from "../../core/errors.ts";
import type { Shelf, StoredBlob } from "./shelf.ts";

export interface S3Settings {
  /** Without one, Amazon's. */
  endpoint?: string;
  region: string;
  bucket: string;
  accessKeyId: string;
  secretAccessKey: string;
}

/** So that workers and `submit` try again. An object that is gone is no outage. */
function unavailable(cause: unknown): never {
  if (cause instanceof NoSuchKey) throw cause;
  throw new UnikilnError("unavailable", "The service cannot reach its stored files. Try again in a moment.", {
    cause,
  });
}

/** `expect` hears of each object before it is written, so that one which nothing comes to name can be collected. */
export async function s3Shelf(
  { endpoint, region, bucket, ...credentials }: S3Settings,
  expect: (blob: StoredBlob) => Promise<unknown>,
): Promise<Shelf> {
  const client = new S3({
    endpoint,
    region,
    credentials,
    forcePathStyle: endpoint !== undefined,
    // Not every store knows Amazon's trailing checksums. Workers check each file against its name.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  });
  await client
    .headBucket({ Bucket: bucket })
    .catch((cause: Error & { $metadata?: { httpStatusCode?: number } }) => {
      const status = cause.$metadata?.httpStatusCode;
      throw new UnikilnError(
        "invalid_config",
        `The bucket "${bucket}" cannot be used (${status ? `status ${status}` : cause.message}). Create it, and check the UNIKILN_S3_ variables.`,
        { cause },
      );
    });

  const object = (sha256: string) => ({ Bucket: bucket, Key: `blobs/${sha256}` });
  const has = (sha256: string): Promise<boolean> =>
    client.headObject(object(sha256)).then(
      () => true,
      (error: unknown) => (error instanceof NotFound ? false : unavailable(error)),
    );
  async function place(path: string, { sha256, size }: StoredBlob): Promise<void> {
    if (await has(sha256)) return;
    const body = createReadStream(path);
    await client
      .putObject({ ...object(sha256), Body: body, ContentLength: size })
      .catch(unavailable)
      .finally(() => body.destroy());
  }
  return {
    async prepare(path, blob) {
      await expect(blob);
      await place(path, blob);
    },
    place,
    has,
    async read(sha256, range) {
      const part = { ...object(sha256), Range: range && `bytes=${range.start}-${range.end}` };
      return (await client.getObject(part).catch(unavailable)).Body as Readable;
    },
    remove: async (sha256) => void (await client.deleteObject(object(sha256)).catch(unavailable)),
  };
}
