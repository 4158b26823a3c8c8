/** The two kinds of body: JSON, which is small and parsed, and files, which are streamed. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { imageFileName } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { SBOM_TYPE } from "../../core/sbom.ts";
import { isSnapshotHead, SNAPSHOT_MARK } from "../../core/snapshot.ts";
import { type Arrival, type Blobs, type StoredBlob, tooLarge } from "../blobs.ts";

const OCTETS = "application/octet-stream";

/** The schema of an event stream describes each event. */
const EVENT = {
  type: "object",
  properties: {
    event: { type: "string" },
    id: { type: "string" },
    data: { type: "string", contentMediaType: "application/json" },
  },
};
const SHAPES: Record<string, object> = {
  [OCTETS]: { type: "string", format: "binary" },
  [SBOM_TYPE]: { type: "object" },
  "text/event-stream": EVENT,
};

/** For a route's `response`: a body that is sent as it is. */
export function rawReply(mediaType: string, description: string) {
  return {
    description,
    content: { [mediaType]: { schema: z.unknown().meta({ ...(SHAPES[mediaType] ?? { type: "string" }) }) } },
  };
}

export const fileReply = (description: string) => rawReply(OCTETS, description);

/** For a route's schema: a body that `receiveFile` reads. */
export const FILE_BODY = { consumes: [OCTETS], body: z.unknown().meta({ type: "string", format: "binary" }) };

function parseJson(body: Buffer, contentType = ""): unknown {
  if (body.length === 0) return undefined;
  if (!/^application\/json\s*(;|$)/i.test(contentType)) {
    throw new UnikilnError("invalid_request", "Send JSON, with the header `Content-Type: application/json`.");
  }
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(body));
  } catch (error) {
    throw new UnikilnError("invalid_request", `The body must be JSON in UTF-8: ${(error as Error).message}.`);
  }
}

export function acceptJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (request: FastifyRequest, body: Buffer) =>
    parseJson(body, request.headers["content-type"]),
  );
}

/** Leaves bodies unread whatever their type, since `curl --data-binary` calls a file a form. */
export function acceptFiles(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", (_request, _body, done) => done(null));
}

/** Throws before a snapshot's content has been written anywhere. */
async function* refusingSnapshots(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let head = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (head.length < SNAPSHOT_MARK.length)
      head = Buffer.concat([head, chunk.subarray(0, SNAPSHOT_MARK.length)]);
    if (isSnapshotHead(head)) {
      throw new UnikilnError(
        "invalid_request",
        "This is a snapshot. It holds its program's secrets, so the service never stores one. Upload what its image was built from.",
      );
    }
    yield chunk;
  }
}

export async function receiveFile<Kept>(
  request: FastifyRequest,
  blobs: Blobs,
  maxBytes: number,
  keep: (blob: Arrival) => Promise<Kept>,
): Promise<Kept> {
  const { "content-type": type = "", "content-encoding": encoding = "identity" } = request.headers;
  try {
    if (/^multipart\//i.test(type) || encoding !== "identity") {
      throw new UnikilnError(
        "invalid_request",
        "Send the file's own bytes as the body, neither in a form nor compressed: `curl --data-binary @FILE`.",
      );
    }
    if (Number(request.headers["content-length"]) > maxBytes) throw tooLarge(maxBytes);
    return await blobs.write(
      refusingSnapshots(request.raw.iterator({ destroyOnReturn: false })),
      maxBytes,
      keep,
    );
  } finally {
    // A client that is cut off while it sends never gets to read the refusal.
    request.raw.resume();
  }
}

export function sendImage(
  reply: FastifyReply,
  blobs: Blobs,
  name: string,
  image: StoredBlob,
): Promise<FastifyReply> {
  reply.header("content-length", image.size);
  reply.header("content-disposition", `attachment; filename="${imageFileName({ name })}"`);
  return sendFile(reply, blobs, image.sha256);
}

export async function sendFile(reply: FastifyReply, blobs: Blobs, sha256: string): Promise<FastifyReply> {
  const bytes = await blobs.read(sha256);
  return reply.type(OCTETS).header("etag", `"${sha256}"`).send(bytes);
}
