/** Single exchanges with a Redis, which show that it keeps what it is given. */
import type { Socket } from "node:net";
import { exchange, expectReply, type Protocol, repliesLike } from "./protocol.ts";

const PING = "*1\r\n$4\r\nPING\r\n";
/** PONG, or the errors NOAUTH, DENIED (protected mode) and LOADING. */
const PONG = /^(\+PONG|-NOAU|-DENI|-LOAD)/;

const COMMANDS = "*3\r\n$3\r\nSET\r\n$7\r\nunikiln\r\n$4\r\nkept\r\n*2\r\n$3\r\nGET\r\n$7\r\nunikiln\r\n";
const RIGHT = "+OK\r\n$4\r\nkept\r\n";

/** The key that redis-benchmark sets and gets. */
const READ_BACK = "*2\r\n$3\r\nGET\r\n$16\r\nkey:__rand_int__\r\n";
const WHOLE_REPLY = /^(?:\$\d+\r\n.*|\$-1|[^$].*)\r\n$/s;
const MAX_REPLY_LENGTH = 4096;

/** What the server gives for the key of its load. redis-benchmark takes any reply that is no error. */
export function readBack(socket: Socket, timeoutMs: number): Promise<string> {
  const isWhole = (text: string): boolean => text.length > MAX_REPLY_LENGTH || WHOLE_REPLY.test(text);
  return exchange(socket, READ_BACK, isWhole, timeoutMs);
}

export const redis: Protocol = {
  title: "Redis's protocol",
  isSpoken: (socket, timeoutMs) => repliesLike(socket, PING, PONG, timeoutMs),
  ask: (socket, _, timeoutMs) => expectReply(socket, COMMANDS, RIGHT, timeoutMs),
  describe: () => "SET and GET",
  remedy: "Set the port to one where it speaks Redis's protocol, with no password or protected mode.",
};
