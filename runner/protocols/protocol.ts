/** What the runner knows of a protocol: how to tell that a server speaks it, and how to ask whether the server is well. */
import { createHash } from "node:crypto";
import type { Socket } from "node:net";
import type { RunSettings } from "../../core/config.ts";
import type { HttpRequest, Reply } from "../http/request.ts";

export type ProtocolName = NonNullable<RunSettings["protocol"]>;

/** What the settings say to ask. A protocol takes the parts that it has a use for. */
export type Question = HttpRequest & Pick<RunSettings, "message">;

/** What a server did instead of answering well. */
export interface Fault {
  text: string;
  /** Whether asking again would be of no use. */
  isFinal: boolean;
  /** The HTTP status, if it gave a whole reply. */
  status?: number;
}

/** Its methods close the socket, and may reject with Node's own errors. */
export interface Protocol {
  /** As in "The program serves … on port 80." */
  title: string;
  /** The protocol that carries it, if a server of this one also speaks that. */
  over?: ProtocolName;
  /** Whether the server speaks it at all, even if only to refuse. Asking changes nothing on the server. */
  isSpoken?(socket: Socket, timeoutMs: number): Promise<boolean>;
  ask(socket: Socket, question: Question, timeoutMs: number): Promise<Reply | Fault>;
  /** What `ask` sends, as in "… on port 80 failed". */
  describe(question: Question): string;
  /** What to do about a fault. */
  remedy: string;
}

export function isFault(outcome: object): outcome is Fault {
  return "isFinal" in outcome;
}

/** A good answer in a protocol that has no status stands as a reply of 200. */
export function replyOf(text: string): Reply {
  const body = Buffer.from(text);
  const digest = createHash("sha256").update(body).digest("hex");
  return { status: 200, bytes: body.length, body, digest, keepsAlive: true, atMs: performance.now() };
}

/** Sends `bytes`, and reads until `isWhole` or the end. The reply has a character for each byte. */
export async function exchange(
  socket: Socket,
  bytes: string | Buffer,
  isWhole: (reply: string) => boolean,
  timeoutMs: number,
): Promise<string> {
  const timer = setTimeout(() => socket.destroy(new Error("no whole reply came in time")), timeoutMs);
  try {
    socket.write(bytes);
    let reply = "";
    for await (const chunk of socket.setEncoding("latin1")) {
      reply += chunk;
      if (isWhole(reply)) break;
    }
    return reply;
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

export function unexpected(reply: string): Fault {
  const text = reply ? `the reply was ${JSON.stringify(reply.slice(0, 100))}` : "the server hung up";
  // A server that is still loading its data says so with an error.
  return { text, isFinal: false };
}

/** Sends commands whose only right reply is `right`. */
export async function expectReply(
  socket: Socket,
  commands: string,
  right: string,
  timeoutMs: number,
): Promise<Reply | Fault> {
  const reply = await exchange(socket, commands, (it) => it === right || !right.startsWith(it), timeoutMs);
  return reply === right ? replyOf(reply) : unexpected(reply);
}

/** Sends a command, and tells whether its reply starts as `pattern` says. Five characters must be enough for that. */
export async function repliesLike(
  socket: Socket,
  command: string,
  pattern: RegExp,
  timeoutMs: number,
): Promise<boolean> {
  return pattern.test(await exchange(socket, command, (it) => it.length >= 5, timeoutMs));
}
