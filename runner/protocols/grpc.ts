/**
 * One gRPC call. A call that fails still has the HTTP status 200: its own is in the trailer `grpc-status`.
 * See doc/PROTOCOL-HTTP2.md in gRPC's repository.
 */
import { unescape as percentDecode } from "node:querystring";
import { judge } from "./http.ts";
import { type Http2Reply, type Http2Request, http2RequestOf, sendOverHttp2 } from "./http2.ts";
import type { Protocol, Question } from "./protocol.ts";

/** The one method that servers have in common. Its request may be empty. */
export const HEALTH_CHECK = "/grpc.health.v1.Health/Check";

const STATUS_NAMES =
  `OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
  RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
  UNAUTHENTICATED`.split(/\s+/);
/** A server that is still starting may well give this. */
const UNAVAILABLE = "14";

export function describeGrpcStatus(status: string): string {
  const name = STATUS_NAMES[Number(status)];
  return name ? `${status} (${name})` : JSON.stringify(status.slice(0, 20));
}

function methodIn({ path }: Question): string {
  return path === "/" ? HEALTH_CHECK : path;
}

export function grpcRequestOf(question: Question): Http2Request {
  const message = Buffer.from(question.message ?? "", "base64");
  // A message follows a byte that says whether it is compressed, and its length.
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  const { headers } = http2RequestOf(question);
  return {
    path: methodIn(question),
    headers: { "content-type": "application/grpc", ...headers, ":method": "POST", te: "trailers" },
    body: Buffer.concat([prefix, message]),
  };
}

function statusOf({ headers }: Http2Reply): string | undefined {
  return headers["grpc-status"]?.toString();
}

export const grpc: Protocol = {
  title: "gRPC",
  over: "http2",
  // A server with no health service says UNIMPLEMENTED.
  isSpoken: async (socket, timeoutMs) =>
    statusOf(await sendOverHttp2(socket, grpcRequestOf({ path: HEALTH_CHECK }), timeoutMs)) !== undefined,
  async ask(socket, question, timeoutMs) {
    const reply = await sendOverHttp2(socket, grpcRequestOf(question), timeoutMs);
    const status = statusOf(reply);
    if (status === "0") return judge(reply, { ...question, status: 200 });
    if (status === undefined)
      return {
        text: `the reply had the HTTP status ${reply.status} and no grpc-status`,
        isFinal: reply.status < 500,
      };
    const said = percentDecode(`${reply.headers["grpc-message"] ?? ""}`).slice(0, 300);
    const text = `its status was ${describeGrpcStatus(status)}${said && `, ${JSON.stringify(said)}`}`;
    return { text, isFinal: status !== UNAVAILABLE };
  },
  describe: (question) => `The gRPC call ${methodIn(question)}`,
  remedy:
    "Give a method that it serves without TLS, as --path /PACKAGE.SERVICE/METHOD, and its request as --message.",
};
