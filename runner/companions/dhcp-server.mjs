// A DHCP server (RFC 2131) with one address to give. Arguments: that address, its own, the mask and the resolver.
import { createSocket } from "node:dgram";

const [guest = [], host = [], mask = [], resolver = []] = process.argv
  .slice(2)
  .map((address) => address.split(".").map(Number));

const PORT = { server: 67, client: 68 };
const OPERATION = { request: 1, reply: 2 };
const MESSAGE = { discover: 1, offer: 2, request: 3, ack: 5 };
const OPTION = { pad: 0, mask: 1, router: 3, resolver: 6, leaseTime: 51, type: 53, server: 54, end: 255 };
const MAGIC_COOKIE = [99, 130, 83, 99];
const COOKIE_OFFSET = 236;
const REPLY_BYTES = 300;
/** 86,400 seconds, as four bytes. */
const ONE_DAY = [0, 1, 81, 128];

const ANSWERS = new Map([
  [MESSAGE.discover, MESSAGE.offer],
  [MESSAGE.request, MESSAGE.ack],
]);

/**
 * @param {Buffer} request
 * @returns {number} 0 if it has none.
 */
function messageType(request) {
  let at = COOKIE_OFFSET + MAGIC_COOKIE.length;
  while (at < request.length && request[at] !== OPTION.type)
    at += request[at] === OPTION.pad ? 1 : 2 + (request[at + 1] ?? 0);
  return request[at + 2] ?? 0;
}

/** @param {Buffer} request */
function answer(request) {
  const type = ANSWERS.get(messageType(request));
  if (request[0] !== OPERATION.request || !type) return;
  const reply = Buffer.alloc(REPLY_BYTES);
  // The fields from `htype` to `ciaddr`, and `giaddr` and `chaddr`, are the request's.
  reply.set([OPERATION.reply, ...request.subarray(1, 16), ...guest, ...host, ...request.subarray(24, 44)]);
  /** @type {[code: number, value: number[]][]} */
  const options = [
    [OPTION.type, [type]],
    [OPTION.mask, mask],
    [OPTION.router, host],
    [OPTION.resolver, resolver],
    [OPTION.leaseTime, ONE_DAY],
    [OPTION.server, host],
  ];
  const encoded = options.flatMap(([code, value]) => [code, value.length, ...value]);
  reply.set([...MAGIC_COOKIE, ...encoded, OPTION.end], COOKIE_OFFSET);
  // The client asks again if this is lost.
  bound.send(reply, PORT.client, "255.255.255.255", () => {});
}

// A broadcast arrives only at the socket that is bound to no address, and leaves by the tap only from the other.
const unbound = createSocket({ type: "udp4", reuseAddr: true }, answer);
const bound = createSocket({ type: "udp4", reuseAddr: true }, answer);
unbound.bind(PORT.server, () =>
  bound.bind(PORT.server, host.join("."), () => {
    bound.setBroadcast(true);
    console.log("ready");
  }),
);
