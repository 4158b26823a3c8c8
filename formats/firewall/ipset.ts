// The output of `ipset save`, and the test that `-m set` makes of a set.

import type { Family } from "../../core/router/address.ts";
import type { Words } from "./nft-tokens.ts";
import { only, type Range, union } from "./ranges.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import type { Match } from "./rules.ts";
import { PORTS, PROTOCOLS, parseAddresses, parseNumber, parseNumbers } from "./values.ts";

export interface IpSet {
  /** A set of ports alone has none. */
  family: Family | undefined;
  /** Each with a port is for one protocol. */
  members: { addresses?: Range; ports?: Range; protocol?: number }[];
  hasPorts: boolean;
  /** Its matches, by the directions that they were made for. */
  used: Map<string, Match[]>;
}

const TYPES = ["hash:ip", "hash:net", "hash:ip,port", "hash:net,port", "bitmap:port"];
const OPTIONS = ["family", "hashsize", "maxelem", "bucketsize", "initval", "range", "timeout"];

function create(words: Words): IpSet {
  const type = words.expect(...TYPES);
  const family = type === "bitmap:port" ? undefined : 4;
  const set: IpSet = { family, members: [], hasPorts: type.endsWith("port"), used: new Map() };
  while (!words.isDone) {
    if (words.take("comment", "counters", "-exist")) continue;
    const [option, value] = [words.expect(...OPTIONS), words.next()];
    if (option === "family" && value === "inet6") set.family = 6;
    if (option === "timeout" && value !== "0") throw unsupported("a set with a timeout");
  }
  return set;
}

export function readSetLine(words: Words, sets: Map<string, IpSet>): void {
  const [verb, name] = [words.next(), words.next()];
  if (verb === "create") return void sets.set(name, create(words));
  const [set, member] = [sets.get(name), words.next()];
  if (!set || set.used.size > 0)
    throw new Refusal(`the set ${quoted(name)} must be made and filled before it is used.`);
  const [, address = "", protocol = "tcp", port = ""] = /^([^,]*)(?:,(?:(\w+):)?(.*))?$/.exec(member) ?? [];
  if (!set.family) set.members.push({ ports: parseNumbers(member, PORTS, 65535) });
  else if (!set.hasPorts) set.members.push({ addresses: parseAddresses(member, set.family) });
  else if (protocol.startsWith("icmp")) throw unsupported(member);
  else {
    set.members.push({
      addresses: parseAddresses(address, set.family),
      protocol: parseNumber(protocol, PROTOCOLS, 255),
      ports: parseNumbers(port, PORTS, 65535),
    });
  }
  while (words.take("comment", "packets", "bytes")) words.next();
  if (words.take("timeout")) words.expect("0");
  words.end();
}

/** `directions` is like `src` or `dst,dst`. A member meets one of the matches. */
export function matchesOf(set: IpSet, directions: string): Match[] {
  const sides = directions.split(",");
  if (
    sides.some((it) => it !== "src" && it !== "dst") ||
    sides.length < Number(!!set.family) + Number(set.hasPorts)
  )
    throw unsupported(directions);
  const address = sides[0] === "src" ? "source" : "destination";
  const port = sides[set.family ? 1 : 0] === "src" ? "sourcePort" : "destinationPort";
  const all = (part: "addresses" | "ports"): Range[] =>
    set.members.flatMap((it) => (it[part] ? [it[part]] : []));
  const make = (): Match[] => {
    if (!set.hasPorts) return [{ [address]: union(all("addresses")) }];
    // A set of ports holds no packet but those of TCP and UDP.
    if (!set.family) return [{ hasTransport: only(1), protocol: only(6, 17), [port]: union(all("ports")) }];
    return set.members.map(({ addresses, ports, protocol = 6 }) => ({
      hasTransport: only(1),
      protocol: only(protocol),
      [address]: [addresses],
      [port]: [ports],
    }));
  };
  const matches = set.used.get(directions) ?? make();
  set.used.set(directions, matches);
  return matches;
}
