/** HTTP/2 without TLS (h2c), begun with prior knowledge and not by an upgrade. See RFC 9113, section 3.3. */
import { once } from "node:events";
import { connect, type IncomingHttpHeaders } from "node:http2";
import type { Socket } from "node:net";
import { methodOf, type Reply, readBody } from "../http/request.ts";
import { http, judge } from "./http.ts";
import { type Protocol, type Question, repliesLike } from "./protocol.ts";

/** The client's preface, with an empty SETTINGS frame. A server must start with a SETTINGS frame too. */
const PREFACE = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
// biome-ignore lint/suspicious/noControlCharactersInRegex: a frame's header is binary.
const SETTINGS_FRAME = /^\0..\x04\0/s;

export interface Http2Request {
  path: string;
  /** In lower case, with `:method`. */
  headers: Record<string, string>;
  body: Buffer;
}

export interface Http2Reply extends Reply {
  /** With the trailers. */
  headers: IncomingHttpHeaders;
}

export function http2RequestOf(question: Question): Http2Request {
  const named = Object.entries(question.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  const { host, ...others } = Object.fromEntries(named);
  const headers = { ":method": methodOf(question), ...(host && { ":authority": host }), ...others };
  return { path: question.path, headers, body: Buffer.from(question.body ?? "") };
}

/** Sends what h2load sends. Rejects with Node's own error. The socket is closed either way. */
export async function sendOverHttp2(
  socket: Socket,
  { path, headers, body }: Http2Request,
  timeoutMs: number,
): Promise<Http2Reply> {
  const session = connect(`http://${socket.remoteAddress}:${socket.remotePort}`, {
    createConnection: () => socket,
  });
  // The stream gets the same error.
  session.on("error", () => {});
  const timer = setTimeout(() => session.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    const length = body.length > 0 && { "content-length": body.length };
    const stream = session.request(
      { ":path": path, ...headers, ...length },
      { endStream: body.length === 0 },
    );
    const received: IncomingHttpHeaders = {};
    for (const event of ["response", "trailers"]) stream.on(event, (more) => Object.assign(received, more));
    if (body.length > 0) stream.end(body);
    const [content] = await Promise.all([readBody(stream), once(stream, "close")]);
    if (!received[":status"] || stream.rstCode !== 0) throw new Error("the server hung up");
    const status = Number(received[":status"]);
    return { ...content, status, headers: received, keepsAlive: true, atMs: performance.now() };
  } finally {
    clearTimeout(timer);
    session.destroy();
    socket.destroy();
  }
}

export const http2: Protocol = {
  title: "HTTP/2",
  isSpoken: (socket, timeoutMs) => repliesLike(socket, PREFACE, SETTINGS_FRAME, timeoutMs),
  ask: async (socket, question, timeoutMs) =>
    judge(await sendOverHttp2(socket, http2RequestOf(question), timeoutMs), question),
  describe: (question) => `${http.describe(question)} over HTTP/2`,
  remedy: "Set the port, path and request to ones that the program serves over HTTP/2 without TLS (h2c).",
};
