// One `-A` line of iptables-save.

import type { Family } from "../../core/router/address.ts";
import { Words } from "./nft-tokens.ts";
import { bytesWhere, only, type Range, type Ranges, union } from "./ranges.ts";
import {
  type Action,
  type Chain,
  type Field,
  type Match,
  narrow,
  quoted,
  Refusal,
  type Rule,
  unsupported,
} from "./rules.ts";
import {
  ICMP_TYPES,
  PORT_UNREACHABLE,
  PORTS,
  PROTOCOLS,
  parseAddresses,
  parseFlags,
  parseInterface,
  parseNumber,
  parseNumbers,
  STATES,
  UNREACHABLE_CODES,
} from "./values.ts";

/** A set of ipset: addresses of a family, or else ports. */
export interface IpSet {
  family: Family | undefined;
  members: Range[];
  merged?: Ranges;
}

export interface Section {
  family: Family;
  interfaces: string[];
  chains: Map<string, Chain>;
  sets: Map<string, IpSet>;
}

const MODULES =
  "tcp udp udplite sctp dccp icmp icmp6 icmpv6 multiport iprange state conntrack set comment".split(" ");
const SHORT_NAMES = new Map(
  Object.entries({
    "--source": "-s",
    "--src": "-s",
    "--destination": "-d",
    "--dst": "-d",
    "--protocol": "-p",
    "--in-interface": "-i",
    "--out-interface": "-o",
    "--match": "-m",
    "--jump": "-j",
    "--goto": "-g",
    "--fragment": "-f",
    "--source-port": "--sport",
    "--source-ports": "--sport",
    "--sports": "--sport",
    "--destination-port": "--dport",
    "--destination-ports": "--dport",
    "--dports": "--dport",
    "--ctstate": "--state",
    "--icmpv6-type": "--icmp-type",
    "--src-range": "-s",
    "--dst-range": "-d",
  }),
);

function ports(list: string): Ranges {
  const spelled = (item: string): string =>
    item.replace(/^:/, "0:").replace(/:$/, ":65535").replace(":", "-");
  return union(list.split(",").map((item) => parseNumbers(spelled(item), PORTS, 65535)));
}

function target(name: string, kind: "jump" | "goto", { chains }: Section): Action {
  const chain = chains.get(name);
  if (chain && !chain.hook) return { kind, chain };
  if (kind === "jump" && name === "REJECT") return { kind: "reject", codes: PORT_UNREACHABLE };
  if (kind === "goto" || !["ACCEPT", "DROP", "RETURN"].includes(name)) throw unsupported(`-j ${name}`);
  return { kind: name.toLowerCase() as "accept" | "drop" | "return" };
}

function rejection(name: string, family: Family): Action {
  if (name === "tcp-reset") return { kind: "reset" };
  const code = parseNumber(name.replace(/^icmp6?-/, ""), UNREACHABLE_CODES[family], 255);
  return { kind: "reject", codes: [code, code] };
}

/** Where a condition is "this or that", the matches that do not overlap and together make it up. */
type Cases = [Field, Ranges, negated: boolean][][];

function condition(option: string, words: Words, section: Section, not: boolean): Cases {
  const { family, interfaces, sets } = section;
  const one = (field: Field, ranges: Ranges): Cases => [[[field, ranges, not]]];
  const inHeader = (cases: Cases): Cases => cases.map((it) => [["hasTransport", only(1), false], ...it]);
  const both = (a: Field, x: Ranges, b: Field, y: Ranges, flip: boolean): Cases =>
    not === flip
      ? [
          [
            [a, x, flip],
            [b, y, flip],
          ],
        ]
      : [
          [[a, x, !flip]],
          [
            [a, x, flip],
            [b, y, !flip],
          ],
        ];
  const flags = (mask: number, value: number): Cases =>
    inHeader(
      one(
        "tcpFlags",
        bytesWhere((byte) => (byte & mask) === value),
      ),
    );
  if (option === "--syn") return flags(parseFlags(["fin", "syn", "rst", "ack"]), parseFlags(["syn"]));
  if (option === "-f") return one("hasTransport", only(0));
  if (words.isDone) throw unsupported(option);
  const value = words.next();
  const list = value.split(",");
  switch (option) {
    case "-s":
    case "-d":
      return one(
        option === "-s" ? "source" : "destination",
        union(list.map((it) => parseAddresses(it, family))),
      );
    case "-i":
    case "-o":
      return one(option === "-i" ? "input" : "output", parseInterface(value, "+", interfaces));
    case "-p":
      return one(
        "protocol",
        /^(all|0)$/i.test(value) ? [[0n, 255n]] : only(parseNumber(value, PROTOCOLS, 255)),
      );
    case "--sport":
    case "--dport":
      return inHeader(one(option === "--sport" ? "sourcePort" : "destinationPort", ports(value)));
    case "--ports":
      return inHeader(both("sourcePort", ports(value), "destinationPort", ports(value), true));
    case "--tcp-flags":
      return flags(parseFlags(list), parseFlags(words.next().split(",")));
    case "--state":
      return one("state", only(...list.map((it) => parseNumber(it, STATES, 4))));
    case "--icmp-type": {
      const [type = "", code] = value.split("/");
      const types: Ranges = /^(any|255)$/.test(type)
        ? [[0n, 255n]]
        : only(parseNumber(type, ICMP_TYPES[family], 255));
      if (code === undefined) return inHeader(one("icmpType", types));
      return inHeader(both("icmpType", types, "icmpCode", only(parseNumber(code, new Map(), 255)), false));
    }
    case "--match-set": {
      const [set, isSource] = [sets.get(value), words.expect("src", "dst") === "src"];
      if (!set || (set.family ?? family) !== family) {
        throw new Refusal(
          `there is no IPv${family} set ${quoted(value)}. Put the output of \`ipset save\` first.`,
        );
      }
      set.merged ??= union(set.members);
      if (set.family) return one(isSource ? "source" : "destination", set.merged);
      // A set of ports holds no packet but those of TCP and UDP.
      const port = isSource ? "sourcePort" : "destinationPort";
      const cases = inHeader(both("protocol", only(6, 17), port, set.merged, false));
      return not ? [[["hasTransport", only(0), false]], ...cases] : cases;
    }
    default:
      throw unsupported(option);
  }
}

export function readRule(words: Words, line: number, section: Section): Rule[] {
  let [matches, action]: [Match[], Action] = [[{}], { kind: "continue" }];
  let protocol = false;
  while (!words.isDone) {
    const not = words.take("!") !== undefined;
    const given = words.next();
    const option = SHORT_NAMES.get(given) ?? given;
    if (not && ["-m", "-j", "-g", "--reject-with", "--comment"].includes(option))
      throw unsupported(`! ${given}`);
    protocol ||= option === "-p" && !not;
    if (/^--(.?ports?|syn|tcp-flags|icmp-type)$/.test(option) && !protocol) {
      throw new Refusal(`${given} needs a protocol, named with -p before it.`);
    }
    if (option === "-m") {
      const name = words.next();
      if (!MODULES.includes(name)) throw unsupported(`-m ${name}`);
      // These modules pass over a fragment that has no ports, whatever else they are asked.
      if (name === "tcp" || name === "udp") for (const match of matches) narrow(match, "hasTransport", 1);
    } else if (option === "-j" || option === "-g") {
      action = target(words.next(), option === "-j" ? "jump" : "goto", section);
    } else if (option === "--reject-with" && action.kind === "reject") {
      action = rejection(words.next(), section.family);
    } else if (option === "--comment") {
      words.next();
    } else {
      const cases = condition(option, words, section, not);
      if (matches.length * cases.length > 64) throw new Refusal("the rule has too many alternatives.");
      matches = matches.flatMap((before) =>
        cases.map((conditions) => {
          const match = { ...before };
          for (const [field, ranges, negated] of conditions) narrow(match, field, ranges, negated);
          return match;
        }),
      );
    }
  }
  return matches.map((match) => ({ line, match, action, counts: true }));
}

export function wordsOf(text: string, line: number): Words {
  return new Words((text.match(/"(\\.|[^"\\])*"|\S+/g) ?? []).map((word) => ({ text: word, line })));
}
