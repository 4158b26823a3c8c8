/**
 * DHCP for a foreign guest (RFC 2131), with one address to give. dnsmasq would need NET_ADMIN for this, and
 * nothing that parses a guest's packets in C may have a capability.
 */
import { runChecked } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import type { Service } from "./service.ts";

// A broadcast arrives only at the socket that is bound to no address, and leaves by the tap only from the other.
const SERVER = `
const { createSocket } = require("node:dgram");
const [guest, host, mask, resolver] = process.argv.slice(1).map((address) => address.split(".").map(Number));
const [COOKIE, OPTIONS, MESSAGE_TYPE, DISCOVER, OFFER, REQUEST, ACK] = [236, 240, 53, 1, 2, 3, 5];
const [any, own] = [0, 1].map(() => createSocket({ type: "udp4", reuseAddr: true }).on("message", answer));
function answer(request) {
  let at = OPTIONS;
  while (at < request.length && request[at] !== MESSAGE_TYPE) at += request[at] ? 2 + request[at + 1] : 1;
  const type = { [DISCOVER]: OFFER, [REQUEST]: ACK }[request[at + 2]];
  if (request[0] !== 1 || !type) return;
  const reply = Buffer.alloc(300);
  reply.set([2, ...request.subarray(1, 16), ...guest, ...host, ...request.subarray(24, 44)]);
  const options = { [MESSAGE_TYPE]: [type], 1: mask, 3: host, 6: resolver, 51: [0, 1, 81, 128], 54: host };
  const encoded = Object.entries(options).flatMap(([code, value]) => [Number(code), value.length, ...value]);
  reply.set([99, 130, 83, 99, ...encoded, 255], COOKIE);
  own.send(reply, 68, "255.255.255.255", () => {});
}
any.bind(67, () => own.bind(67, host.join("."), () => { own.setBroadcast(true); console.log("ready"); }));`;

/** Prepares the namespace, and gives the service to start in it. */
export async function dhcpService(namespace: Namespace): Promise<Service> {
  const { guest, host, mask, resolver, mac, tap } = NETWORK;
  // This spares the first request to a guest that was still booting ARP's wait of a second.
  await runChecked(
    namespace.enter([requireTool("ip"), "neighbour", "replace", guest, "lladdr", mac, "dev", tap]),
  );
  const command = [process.execPath, "-e", SERVER, guest, host, mask, resolver];
  return { name: "The DHCP server", command, ready: /^ready/ };
}
