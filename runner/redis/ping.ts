/** One exchange with a Redis, which shows that it keeps what it is given. */
import { createHash } from "node:crypto";
import type { Socket } from "node:net";
import type { Reply } from "../http/request.ts";

const COMMANDS = "*3\r\n$3\r\nSET\r\n$7\r\nunikiln\r\n$4\r\nkept\r\n*2\r\n$3\r\nGET\r\n$7\r\nunikiln\r\n";
const RIGHT = "+OK\r\n$4\r\nkept\r\n";

/** A good exchange stands as a reply of 200. The socket is closed either way. */
export async function ping(socket: Socket, timeoutMs: number): Promise<Reply> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    socket.write(COMMANDS);
    let text = "";
    for await (const chunk of socket) {
      text += chunk;
      if (text === RIGHT || !RIGHT.startsWith(text)) break;
    }
    if (text !== RIGHT) throw new Error(`the reply was ${JSON.stringify(text.slice(0, 100))}`);
    const [body, digest] = [Buffer.from(text), createHash("sha256").update(text).digest("hex")];
    return { status: 200, bytes: body.length, body, digest, keepsAlive: true, atMs: performance.now() };
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}
