/**
 * The start of a PostgreSQL session. As for pg_isready, a server is ready once it asks who is there or lets them in,
 * so no password is needed. See "Message Formats" in PostgreSQL's manual.
 */
import type { Socket } from "node:net";
import { exchange, type Protocol, replyOf, unexpected } from "./protocol.ts";

/** Its length, protocol 3.0, and one parameter. */
const STARTUP = Buffer.from("\0\0\0\x17\0\x03\0\0user\0postgres\0\0", "latin1");
/** An authentication request or an error, and a length under 64 KiB. */
const MESSAGE = /^[RE]\0\0/;
const HEADER_BYTES = 5;
/** The SQLSTATE of a server that is starting, recovering or stopping. */
const CANNOT_CONNECT_NOW = "57P03";

function isWhole(reply: string): boolean {
  if (reply.length < HEADER_BYTES) return false;
  return !MESSAGE.test(reply) || reply.length > Buffer.from(reply, "latin1").readUInt32BE(1);
}

function greet(socket: Socket, timeoutMs: number): Promise<string> {
  return exchange(socket, STARTUP, isWhole, timeoutMs);
}

export const postgres: Protocol = {
  title: "PostgreSQL's protocol",
  isSpoken: async (socket, timeoutMs) => MESSAGE.test(await greet(socket, timeoutMs)),
  async ask(socket, _, timeoutMs) {
    const reply = await greet(socket, timeoutMs);
    if (!MESSAGE.test(reply)) return { ...unexpected(reply), isFinal: reply !== "" };
    const fields = reply.startsWith("E") ? reply.slice(HEADER_BYTES).split("\0") : [];
    // Any other error refuses only this user, who need not be the one that the load logs in as.
    if (!fields.includes(`C${CANNOT_CONNECT_NOW}`)) return replyOf("It accepts connections.");
    return { text: fields.find((it) => it.startsWith("M"))?.slice(1) ?? "it was not ready", isFinal: false };
  },
  describe: () => "Starting a session",
  remedy:
    "Set the port to one where it speaks PostgreSQL's protocol, or raise the time limit if it starts slowly.",
};
