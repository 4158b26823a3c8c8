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

type Connection = "keep-alive" | "close";

export function hasLength(asked: HttpRequest): boolean {
  return asked.body !== undefined || /^P/.test(methodOf(asked));
}

/** Of two headers with one name, whatever its case, the later stands. */
export function mergeHeaders(...layers: (Record<string, string> | undefined)[]): Record<string, string> {
  const all = layers.flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(new Map(all.map((header) => [header[0].toLowerCase(), header])).values());
}

/** All but Content-Length. */
export function headersOf(asked: HttpRequest, host: string, connection: Connection): Record<string, string> {
  return mergeHeaders({ Host: host, Connection: connection }, asked.headers);
}

function withLength(asked: HttpRequest, host: string): Record<string, string> {
  const length = hasLength(asked) && { "Content-Length": `${Buffer.byteLength(asked.body ?? "")}` };
  return { ...headersOf(asked, host, "keep-alive"), ...length };
}

export function headerLines(headers: Record<string, string>): string {
  return Object.entries(headers)
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join("");
}

/** The bytes of a request on a connection that is kept alive. */
export function encodeRequest(asked: HttpRequest, host: string): Buffer {
  const head = `${methodOf(asked)} ${asked.path} HTTP/1.1\r\n${headerLines(withLength(asked, host))}`;
  return Buffer.from(`${head}\r\n${asked.body ?? ""}`);
}

function keepsAlive({ headers, httpVersion }: IncomingMessage): boolean {
  const connection = headers.connection ?? "";
  return httpVersion === "1.0" ? /keep-alive/i.test(connection) : !/close/i.test(connection);
}

export async function readBody(
  stream: AsyncIterable<Buffer>,
): Promise<Pick<Reply, "bytes" | "body" | "digest">> {
  const hash = createHash("sha256");
  const kept: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    hash.update(chunk);
    if (bytes < MAX_KEPT_BYTES) kept.push(chunk);
    bytes += chunk.length;
  }
  return { bytes, body: Buffer.concat(kept), digest: hash.digest("hex") };
}

/** Sends what the generators send. Rejects with Node's own error. The socket is closed either way. */
export async function send(socket: Socket, asked: HttpRequest, timeoutMs: number): Promise<Reply> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    const headers = withLength(asked, `${socket.remoteAddress}:${socket.remotePort}`);
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ path: asked.path, method: methodOf(asked), headers, createConnection: () => socket }, resolve)
        .on("error", reject)
        .end(asked.body);
    });
    const content = await readBody(response);
    return {
      ...content,
      status: response.statusCode ?? 0,
      keepsAlive: keepsAlive(response),
      atMs: performance.now(),
    };
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}
