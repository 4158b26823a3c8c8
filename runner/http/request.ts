/** One HTTP request to a guest, read whole. */
import { createHash } from "node:crypto";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";

export interface Reply {
  status: number;
  bytes: number;
  /** SHA-256 of the body. */
  digest: string;
  /** Whether the server would take another request on the connection. */
  keepsAlive: boolean;
  /** When its last byte came, on the clock of `performance.now()`. */
  atMs: number;
}

function keepsAlive({ headers, httpVersion }: IncomingMessage): boolean {
  const connection = headers.connection ?? "";
  return httpVersion === "1.0" ? /keep-alive/i.test(connection) : !/close/i.test(connection);
}

/** Sends what wrk sends. Rejects with Node's own error. The socket is closed either way. */
export async function get(socket: Socket, path: string, timeoutMs: number): Promise<Reply> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    const headers = { host: `${socket.remoteAddress}:${socket.remotePort}`, connection: "keep-alive" };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request({ path, headers, createConnection: () => socket }, resolve)
        .on("error", reject)
        .end();
    });
    const hash = createHash("sha256");
    let bytes = 0;
    for await (const chunk of response) {
      hash.update(chunk);
      bytes += chunk.length;
    }
    const [status, digest] = [response.statusCode ?? 0, hash.digest("hex")];
    return { status, bytes, digest, keepsAlive: keepsAlive(response), atMs: performance.now() };
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}
