// What nftables can read from a packet, such as `ip saddr`, and how the values that it is compared with are written.

import type { Family } from "../../core/router/address.ts";
import { type Machine, parseInterface } from "./machine.ts";
import type { Words } from "./nft-tokens.ts";
import { bytesWhere, only, type Ranges } from "./ranges.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import { FIELDS, type Field, maxOf } from "./rules.ts";
import {
  ADDRESS_TYPES,
  DSCP_CLASSES,
  FAMILIES,
  ICMP_TYPES,
  type Names,
  NO_NAMES,
  names,
  PACKET_TYPES,
  PORTS,
  PROTOCOLS,
  parseAddresses,
  parseMac,
  parseMask,
  parseNumber,
  parseNumbers,
  STATES,
  STATUS,
  TCP_FLAGS,
  UNREACHABLE_CODES,
} from "./values.ts";

export interface Selector {
  name: string;
  field: Field;
  /** What a packet must be to have the field at all, even where the match is negated. */
  needs?: Partial<Record<Field, number>>;
  /** How many leading bits of the field count, if not all. */
  bits?: number;
  /** The names of its bits, if a bare list of them means "any of these". */
  flags?: Names;
  /** Whether its values are numbers, which `<` can compare. */
  isOrdered?: boolean;
  parse(text: string, machine: Machine, line: number): Ranges;
}

type Kind = Omit<Selector, "name">;

const numbers = (field: Field, known: Names, needs?: Kind["needs"]): Kind => ({
  field,
  needs,
  isOrdered: true,
  parse: (text) => [parseNumbers(text, known, Number(maxOf(field)))],
});
/** For a field whose numbers are not Linux's. */
const named = (field: Field, known: Names, needs?: Kind["needs"]): Kind => ({
  field,
  needs,
  parse(text) {
    const value = known.get(text);
    if (value === undefined) throw unsupported(text);
    return only(value);
  },
});
const flags = (field: Field, known: Names, needs: Kind["needs"]): Kind => ({
  ...numbers(field, known, needs),
  flags: known,
});
const addresses = (field: Field, family: Family, needs?: Kind["needs"]): Kind => ({
  field,
  needs: { family, ...needs },
  bits: family === 4 ? 32 : 128,
  parse: (text) => [parseAddresses(text, family)],
});
const device = (field: Field): Kind => ({
  field,
  parse: (text, machine, line) => parseInterface(text, "*", machine, line),
});
const ports = (name: string): [string, Kind][] => {
  const needs = { hasTransport: 1, ...(name !== "th" && { protocol: PROTOCOLS.get(name) }) };
  return [
    [`${name} sport`, numbers("sourcePort", PORTS, needs)],
    [`${name} dport`, numbers("destinationPort", PORTS, needs)],
  ];
};
const icmp = (name: string, family: Family): [string, Kind][] => {
  const needs = { hasTransport: 1, family, protocol: PROTOCOLS.get(name) };
  return [
    [`${name} type`, numbers("icmpType", ICMP_TYPES[family], needs)],
    [`${name} code`, numbers("icmpCode", UNREACHABLE_CODES[family], needs)],
  ];
};
const ip = (name: string, family: Family): [string, Kind][] => [
  [`${name} saddr`, addresses("source", family)],
  [`${name} daddr`, addresses("destination", family)],
  [`${name} dscp`, numbers("dscp", DSCP_CLASSES, { family })],
  [`ct original ${name} saddr`, addresses("originalSource", family, { hasFlow: 1 })],
  [`ct original ${name} daddr`, addresses("originalDestination", family, { hasFlow: 1 })],
];
/** Whether the route to the source is one of `found`. */
const reversePath = (...found: number[]): Kind => ({
  field: "reversePath",
  parse(text) {
    const exists = parseNumber(text, names("missing=0 exists=1"), 1) === 1;
    if (text === "1") throw unsupported(text);
    return bytesWhere((path) => found.includes(path) === exists);
  },
});

const TCP = { protocol: 6, hasTransport: 1 };
const ETHER_TYPES = names("ip=4 ip6=6 arp=0 vlan=0");

const KINDS = new Map<string, Kind>([
  ["meta iif", device("input")],
  ["meta iifname", device("input")],
  ["meta oif", device("output")],
  ["meta oifname", device("output")],
  ["meta nfproto", named("family", FAMILIES)],
  ["meta protocol", named("family", ETHER_TYPES)],
  ["meta l4proto", numbers("protocol", PROTOCOLS)],
  ["meta mark", numbers("mark", NO_NAMES)],
  ["meta length", numbers("length", NO_NAMES)],
  ["meta pkttype", named("packetType", PACKET_TYPES)],
  ["ether type", named("family", ETHER_TYPES)],
  ["ether saddr", { field: "sourceMac", parse: (text) => [parseMac(text)] }],
  ["ct state", named("state", STATES)],
  ["ct status", flags("status", STATUS, { hasFlow: 1 })],
  ["ct direction", numbers("isReply", names("original=0 reply=1"), { hasFlow: 1 })],
  ["ct mark", numbers("flowMark", NO_NAMES, { hasFlow: 1 })],
  ["ct original proto-src", numbers("originalSourcePort", PORTS, { hasFlow: 1 })],
  ["ct original proto-dst", numbers("originalDestinationPort", PORTS, { hasFlow: 1 })],
  ...ip("ip", 4),
  ["ip protocol", numbers("protocol", PROTOCOLS, { family: 4 })],
  ["ip ttl", numbers("hopLimit", NO_NAMES, { family: 4 })],
  ["ip length", numbers("length", NO_NAMES, { family: 4 })],
  ["ip frag-off", numbers("fragmentField", NO_NAMES, { family: 4 })],
  ...ip("ip6", 6),
  ["ip6 nexthdr", numbers("nextHeader", PROTOCOLS, { family: 6 })],
  ["ip6 hoplimit", numbers("hopLimit", NO_NAMES, { family: 6 })],
  [
    "rt type",
    {
      field: "routingType",
      needs: { family: 6 },
      parse: (text) => only(1 + parseNumber(text, NO_NAMES, 255)),
    },
  ],
  ...["tcp", "udp", "udplite", "sctp", "dccp", "th"].flatMap(ports),
  ["tcp flags", flags("tcpFlags", TCP_FLAGS, TCP)],
  ["tcp option maxseg size", numbers("mss", NO_NAMES, { ...TCP, hasMss: 1 })],
  ...icmp("icmp", 4),
  ...icmp("icmpv6", 6),
  ["fib saddr type", named("sourceType", ADDRESS_TYPES)],
  ["fib daddr type", named("destinationType", ADDRESS_TYPES)],
  ["fib daddr . iif type", named("destinationTypeOnInput", ADDRESS_TYPES)],
  // No route here depends on a mark.
  ...["oif", "check"].flatMap((result): [string, Kind][] => [
    [`fib saddr ${result}`, reversePath(1, 2)],
    [`fib saddr . mark ${result}`, reversePath(1, 2)],
    [`fib saddr . iif ${result}`, reversePath(1)],
    [`fib saddr . mark . iif ${result}`, reversePath(1)],
    [`fib saddr . iif . mark ${result}`, reversePath(1)],
  ]),
]);

/** Every way in which a selector's name can begin. */
const BEGINNINGS = new Set(
  [...KINDS.keys()].flatMap((name) => name.split(" ").map((_, at, all) => all.slice(0, at + 1).join(" "))),
);

export function bitsOf({ bits, field }: Selector): number {
  return bits ?? 8 * FIELDS[field];
}

export function readSelector(words: Words): Selector {
  let name = words.next();
  if (KINDS.has(`meta ${name}`)) name = `meta ${name}`;
  while (!KINDS.has(name) && BEGINNINGS.has(name) && !words.isDone) name += ` ${words.next()}`;
  const kind = KINDS.get(name);
  if (!kind) throw unsupported(name);
  return { name, ...kind };
}

/** One selector, or several that dots join. An address may have a netmask. */
export function readSelectors(words: Words): Selector[] {
  const selectors: Selector[] = [];
  do {
    const selector = readSelector(words);
    const family = selector.needs?.family;
    if (selector.bits && words.take("&", "and")) selector.bits = parseMask(words.next(), family as Family);
    selectors.push(selector);
  } while (words.take("."));
  const repeated = selectors.find(({ field }, at) => selectors.findIndex((it) => it.field === field) < at);
  if (repeated) throw new Refusal(`${quoted(repeated.name)} is joined to itself.`);
  return selectors;
}
