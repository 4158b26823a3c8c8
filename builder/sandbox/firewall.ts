// The nftables rules of a build's network namespace. slirp4netns is its only way out, and carries only IPv4.

import { networkInterfaces } from "node:os";
import type { Opening } from "../../core/environment/kinds.ts";

export const UPLINK = "tap0";
/** slirp4netns's own addresses: this machine's loopback, and its resolver. */
const GATEWAY = "10.0.2.2";
export const RESOLVER = "10.0.2.3";
const NEVER = ["10.0.2.0/24", "0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3"];
/** What is not globally reachable (RFC 6890), and Azure's host agent. */
const PRIVATE = [
  ...["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "192.0.0.0/24"],
  ...["192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "168.63.129.16"],
];

export function isLoopback({ range }: Opening): boolean {
  return range.startsWith("127.");
}

function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((addresses = []) =>
    addresses.filter(({ family }) => family === "IPv4").map(({ address }) => address),
  );
}

/** Opening a range does not open this machine, where the service listens: that takes an address and a port. */
export function firewallRules(openings: Opening[]): string {
  const loopback = openings.filter(isLoopback);
  const outside = openings.filter((opening) => !isLoopback(opening));
  const isExact = ({ range, port }: Opening): boolean => port !== undefined && !range.includes("/");
  const accept = ({ range, port }: Opening): string =>
    `ip daddr ${range} ${port ? `tcp dport ${port}` : ""} accept`;
  const refuse = (range: string): string => `ip daddr ${range} goto refuse`;
  const filter = [
    `ip daddr ${RESOLVER} meta l4proto { tcp, udp } th dport 53 accept`,
    `ip daddr ${GATEWAY} ct status dnat accept`,
    `oifname "lo" ip daddr 127.0.0.0/8 accept`,
    `ip daddr 10.0.2.100 accept`,
    ...NEVER.map(refuse),
    ...outside.filter(isExact).map(accept),
    ...ownAddresses().map(refuse),
    ...outside.map(accept),
    ...PRIVATE.map(refuse),
  ];
  const redirects = loopback.map(
    ({ range, port }) => `ip daddr ${range} tcp dport ${port} dnat to ${GATEWAY}`,
  );
  return `table ip build {
    set refused { type ipv4_addr . inet_service; flags dynamic; size 8; }
    chain refuse {
      meta l4proto tcp add @refused { ip daddr . tcp dport }
      meta l4proto tcp reject with tcp reset
      drop
    }
    chain outgoing { type filter hook output priority 0;\n${filter.join("\n")}\n}
    chain to_loopback { type nat hook output priority -100;\n${redirects.join("\n")}\n}
    chain from_loopback { type nat hook postrouting priority 100; oifname "${UPLINK}" ip saddr 127.0.0.0/8 masquerade; }
  }\n`;
}

/** Reads `nft list set ip build refused`. */
export function refusedIn(listing: string): string[] {
  return [...listing.matchAll(/(\d+\.\d+\.\d+\.\d+) \. (\d+)/g)].map(
    ([, address, port]) => `${address}:${port}`,
  );
}
