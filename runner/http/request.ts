/** One HTTP request to a guest, read whole. */
import { createHash } from "node:crypto";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import type { RunSettings } from "../../core/config.ts";

/** What to ask, and what makes a reply good. */
export type HttpRequest = Pick<RunSettings, "path" | "method" | "headers" | "body" | "status" | "expect">;

export interface Reply {
  status: number;
  bytes: number;
  /** Its first {@link MAX_KEPT_BYTES}. */
  body: Buffer;
  /** SHA-256 of the body. */
  digest: string;
  /** Whether the server would take another request on the connection. */
  keepsAlive: boolean;
  /** When its last byte came, on the clock of `performance.now()`. */
  atMs: number;
}

export const MAX_KEPT_BYTES = 4 << 20;

export function methodOf({ method, body }: HttpRequest): string {
  return method ?? (body === undefined ? "GET" : "POST");
}

/** The least and the greatest. */
export function goodStatuses({ status }: HttpRequest): [number, number] {
  return [status ?? 200, status ?? 399];
}

function headersOf(asked: HttpRequest, host: string, connection: string): Record<string, string> {
  const hasBody = asked.body !== undefined || /^P/.test(methodOf(asked));
  const length = hasBody ? [["Content-Length", `${Buffer.byteLength(asked.body ?? "")}`]] : [];
  const all = [["Host", host], ["Connection", connection], ...length, ...Object.entries(asked.headers ?? {})];
  // Of two with one name, whatever its case, the later stands.
  return Object.fromEntries(new Map(all.map((header) => [header[0]?.toLowerCase(), header])).values());
}

/** The request's bytes, for a generator. */
export function encodeRequest(asked: HttpRequest, host: string, connection: "keep-alive" | "close"): Buffer {
  const headers = Object.entries(headersOf(asked, host, connection)).map((header) => header.join(": "));
  const lines = [`${methodOf(asked)} ${asked.path} HTTP/1.1`, ...headers, "", asked.body ?? ""];
  return Buffer.from(lines.join("\r\n"));
}

function keepsAlive({ headers, httpVersion }: IncomingMessage): boolean {
  const connection = headers.connection ?? "";
  return httpVersion === "1.0" ? /keep-alive/i.test(connection) : !/close/i.test(connection);
}

/** Sends what the generators send. Rejects with Node's own error. The socket is closed either way. */
export async function send(socket: Socket, asked: HttpRequest, timeoutMs: number): Promise<Reply> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    const headers = headersOf(asked, `${socket.remoteAddress}:${socket.remotePort}`, "keep-alive");
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ path: asked.path, method: methodOf(asked), headers, createConnection: () => socket }, resolve)
        .on("error", reject)
        .end(asked.body);
    });
    const hash = createHash("sha256");
    const kept: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response) {
      hash.update(chunk);
      if (bytes < MAX_KEPT_BYTES) kept.push(chunk);
      bytes += chunk.length;
    }
    const [status, digest, body] = [response.statusCode ?? 0, hash.digest("hex"), Buffer.concat(kept)];
    return { status, bytes, body, digest, keepsAlive: keepsAlive(response), atMs: performance.now() };
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}
