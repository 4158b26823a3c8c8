/** Single exchanges with a Redis, which show that it keeps what it is given. */
import { createHash } from "node:crypto";
import type { Socket } from "node:net";
import type { Reply } from "../http/request.ts";

const COMMANDS = "*3\r\n$3\r\nSET\r\n$7\r\nunikiln\r\n$4\r\nkept\r\n*2\r\n$3\r\nGET\r\n$7\r\nunikiln\r\n";
const RIGHT = "+OK\r\n$4\r\nkept\r\n";

/** The key that redis-benchmark sets and gets. */
const READ_BACK = "*2\r\n$3\r\nGET\r\n$16\r\nkey:__rand_int__\r\n";
const WHOLE_REPLY = /^(?:\$\d+\r\n.*|\$-1|[^$].*)\r\n$/s;
const MAX_REPLY_LENGTH = 4096;

/** Sends `commands`, and reads until `isWhole`. The socket is closed either way. */
async function exchange(
  socket: Socket,
  commands: string,
  isWhole: (text: string) => boolean,
  timeoutMs: number,
): Promise<string> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    socket.write(commands);
    let text = "";
    for await (const chunk of socket) {
      text += chunk;
      if (isWhole(text)) break;
    }
    return text;
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

/** What the server gives for the key of its load. redis-benchmark takes any reply that is no error. */
export function readBack(socket: Socket, timeoutMs: number): Promise<string> {
  return exchange(
    socket,
    READ_BACK,
    (text) => text.length > MAX_REPLY_LENGTH || WHOLE_REPLY.test(text),
    timeoutMs,
  );
}

/** A good exchange stands as a reply of 200. */
export async function ping(socket: Socket, timeoutMs: number): Promise<Reply> {
  const text = await exchange(socket, COMMANDS, (it) => it === RIGHT || !RIGHT.startsWith(it), timeoutMs);
  if (text !== RIGHT) throw new Error(`the reply was ${JSON.stringify(text.slice(0, 100))}`);
  const [body, digest] = [Buffer.from(text), createHash("sha256").update(text).digest("hex")];
  return { status: 200, bytes: body.length, body, digest, keepsAlive: true, atMs: performance.now() };
}
