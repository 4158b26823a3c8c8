/** Single exchanges in memcached's text protocol, which show that the server keeps what it is given. */
import { expectReply, type Protocol, repliesLike } from "./protocol.ts";

const COMMANDS = "set unikiln 0 0 4\r\nkept\r\nget unikiln\r\n";
const RIGHT = "STORED\r\nVALUE unikiln 0 4\r\nkept\r\nEND\r\n";

export const memcached: Protocol = {
  title: "memcached's protocol",
  // Proxies and look-alikes all have `get`, but not all have `version`.
  isSpoken: (socket, timeoutMs) => repliesLike(socket, "get unikiln\r\n", /^(END\r\n|VALUE)/, timeoutMs),
  ask: (socket, _, timeoutMs) => expectReply(socket, COMMANDS, RIGHT, timeoutMs),
  describe: () => "set and get",
  remedy: "Set the port to one where it speaks memcached's text protocol, with no password or TLS.",
};
