// One rule of nftables: its matches, counter and verdict.

import type { Family } from "../../core/router/address.ts";
import { unquoted, Words } from "./nft-tokens.ts";
import { bytesWhere, type Ranges, union } from "./ranges.ts";
import {
  type Action,
  atLine,
  type Chain,
  type Field,
  type Match,
  maxOf,
  narrow,
  quoted,
  Refusal,
  type Rule,
  unsupported,
} from "./rules.ts";
import {
  FAMILIES,
  ICMP_TYPES,
  type Names,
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

export interface NamedSet {
  elements: Words[];
  /** By the selector that it was read for. */
  parsed: Map<string, Ranges>;
}

export interface Scope {
  interfaces: string[];
  chains: Map<string, Chain>;
  sets: Map<string, NamedSet>;
}

interface Selector {
  field: Field;
  /** What a packet must be to have the field at all, even where the match is negated. */
  needs?: Partial<Record<Field, number>>;
  parse(text: string, scope: Scope): Ranges;
}

const numbers = (field: Field, known: Names, needs?: Selector["needs"]): Selector => ({
  field,
  needs,
  parse: (text) => [parseNumbers(text, known, field === "state" ? 4 : Number(maxOf(field)))],
});
const addresses = (field: Field, family: Family): Selector => ({
  field,
  needs: { family },
  parse: (text) => [parseAddresses(text, family)],
});
const device = (field: Field): Selector => ({
  field,
  parse: (text, { interfaces }) => parseInterface(text, "*", interfaces),
});
const ports = (name: string): [string, Selector][] => {
  const needs = { hasTransport: 1, ...(name !== "th" && { protocol: PROTOCOLS.get(name) }) };
  return [
    [`${name} sport`, numbers("sourcePort", PORTS, needs)],
    [`${name} dport`, numbers("destinationPort", PORTS, needs)],
  ];
};
const icmp = (name: string, family: Family): [string, Selector][] => {
  const needs = { hasTransport: 1, family, protocol: PROTOCOLS.get(name) };
  return [
    [`${name} type`, numbers("icmpType", ICMP_TYPES[family], needs)],
    [`${name} code`, numbers("icmpCode", UNREACHABLE_CODES[family], needs)],
  ];
};

const SELECTORS = new Map<string, Selector>([
  ["meta iif", device("input")],
  ["meta iifname", device("input")],
  ["meta oif", device("output")],
  ["meta oifname", device("output")],
  ["meta nfproto", numbers("family", FAMILIES)],
  ["meta l4proto", numbers("protocol", PROTOCOLS)],
  // The number of a state or a family is not the kernel's, so only their names are taken: see `readValue`.
  ["ct state", numbers("state", STATES)],
  ["ip saddr", addresses("source", 4)],
  ["ip daddr", addresses("destination", 4)],
  ["ip protocol", numbers("protocol", PROTOCOLS, { family: 4 })],
  ["ip6 saddr", addresses("source", 6)],
  ["ip6 daddr", addresses("destination", 6)],
  ["ip6 nexthdr", numbers("nextHeader", PROTOCOLS, { family: 6 })],
  ...["tcp", "udp", "udplite", "sctp", "dccp", "th"].flatMap(ports),
  ...icmp("icmp", 4),
  ...icmp("icmpv6", 6),
]);

const OPERATORS = new Map(Object.entries({ eq: "==", ne: "!=", lt: "<", gt: ">", le: "<=", ge: ">=" }));
const VERDICTS = ["accept", "drop", "continue", "return", "jump", "goto", "reject"];
const ANY_FAMILY_CODES = new Map<string, readonly [number, number]>([
  ["no-route", [0, 0]],
  ["port-unreachable", PORT_UNREACHABLE],
  ["host-unreachable", [1, 3]],
  ["admin-prohibited", [13, 1]],
]);

function readValue(words: Words, selector: Selector, scope: Scope, depth = 0): Ranges {
  if (words.take("{")) {
    if (depth > 8) throw new Refusal("sets are nested too deeply.");
    return readElements(words.block().split(","), selector, scope, depth + 1);
  }
  let text = unquoted(words.next());
  while (words.peek() === "-" || words.peek() === "/") text += words.next() + words.next();
  if (["state", "family"].includes(selector.field) && !/^[a-z]\w*$/.test(text)) throw unsupported(text);
  return selector.parse(text, scope);
}

function readElements(elements: Words[], selector: Selector, scope: Scope, depth = 0): Ranges {
  const read = (words: Words): Ranges => {
    const ranges = readValue(words, selector, scope, depth);
    if (words.take("comment")) words.next();
    words.end();
    return ranges;
  };
  return union(elements.flatMap(({ tokens }) => atLine(tokens[0]?.line ?? 1, () => read(new Words(tokens)))));
}

function readMatch(words: Words, name: string, selector: Selector, scope: Scope, match: Match): void {
  const given = words.take(...[...OPERATORS].flat(), "!");
  const operator = OPERATORS.get(given ?? "") ?? given;
  let ranges: Ranges;
  if (words.peek().startsWith("@")) {
    const setName = words.next().slice(1);
    const set = scope.sets.get(setName);
    if (!set) throw new Refusal(`this table has no set ${quoted(setName)}.`);
    ranges = set.parsed.get(name) ?? readElements(set.elements, selector, scope);
    set.parsed.set(name, ranges);
  } else {
    ranges = readValue(words, selector, scope);
  }
  // After == or !=, nftables takes a list of states for all of them at once, which no packet has.
  while (name === "ct state" && (operator ?? "!") === "!" && words.take(",")) {
    ranges = union([...ranges, ...readValue(words, selector, scope)]);
  }
  if (operator && /^[<>]/.test(operator)) {
    const [range, ...more] = ranges;
    if (!range || more.length > 0 || !/port|type|code/.test(name)) throw unsupported(`${name} ${operator}`);
    const isAbove = operator === ">" || operator === "<=";
    ranges = isAbove ? [[0n, range[1]]] : [[range[0], maxOf(selector.field)]];
  }
  narrow(match, selector.field, ranges, ["!=", "!", "<", ">"].includes(operator ?? ""));
}

function readFlagList(words: Words): number {
  const isWrapped = words.take("(");
  const flags = [words.next()];
  while (words.take(",", "|")) flags.push(words.next());
  if (isWrapped) words.expect(")");
  return parseFlags(flags);
}

/** `syn` (any of these), `== syn`, `syn / syn,ack` or `& (syn | ack) == syn`. */
function readTcpFlags(words: Words, match: Match): void {
  let mask = words.take("&") ? readFlagList(words) : undefined;
  const operator = mask === undefined ? words.take("==", "!=", "!") : words.expect("==", "!=");
  const value = readFlagList(words);
  if (words.take("/")) mask = readFlagList(words);
  const isBitTest = mask === undefined && (operator ?? "!") === "!";
  const ranges = bytesWhere((flags) =>
    isBitTest ? (flags & value) !== 0 : (flags & (mask ?? 255)) === value,
  );
  narrow(match, "protocol", 6);
  narrow(match, "hasTransport", 1);
  narrow(match, "tcpFlags", ranges, operator?.startsWith("!"));
}

function readReject(words: Words, match: Match): Action {
  if (!words.take("with")) return { kind: "reject", codes: PORT_UNREACHABLE };
  const kind = words.expect("tcp", "icmp", "icmpv6", "icmpx");
  if (kind === "tcp") {
    words.expect("reset");
    narrow(match, "protocol", 6);
    return { kind: "reset" };
  }
  words.take("type");
  const name = words.next();
  if (kind === "icmpx") {
    const codes = ANY_FAMILY_CODES.get(name);
    if (!codes) throw unsupported(name);
    return { kind: "reject", codes };
  }
  const family = kind === "icmp" ? 4 : 6;
  const code = parseNumber(name, UNREACHABLE_CODES[family], 255);
  narrow(match, "family", family);
  return { kind: "reject", codes: [code, code] };
}

function readVerdict(words: Words, scope: Scope, match: Match): Action {
  const kind = words.expect(...VERDICTS);
  if (kind === "reject") return readReject(words, match);
  if (kind !== "jump" && kind !== "goto") return { kind: kind as "accept" | "drop" | "continue" | "return" };
  const name = unquoted(words.next());
  const chain = scope.chains.get(name);
  if (!chain || chain.hook) throw new Refusal(`this table has no regular chain ${quoted(name)}.`);
  return { kind, chain };
}

/** A verdict map is one rule for each entry. Their keys are disjoint, so a packet meets one at most. */
function readVerdictMap(words: Words, selector: Selector, scope: Scope, rule: Rule): Rule[] {
  words.expect("{");
  const split = words.block().tokens.flatMap((token) =>
    /^[^:]+:$/.test(token.text)
      ? [
          { ...token, text: token.text.slice(0, -1) },
          { ...token, text: ":" },
        ]
      : token,
  );
  return new Words(split).split(",").map((entry) => {
    const match = { ...rule.match };
    narrow(match, selector.field, readValue(entry, selector, scope));
    entry.expect(":");
    const action = readVerdict(entry, scope, match);
    entry.end();
    return { ...rule, match, action };
  });
}

export function readRule(words: Words, scope: Scope): Rule[] {
  const rules: Rule[] = [];
  const rule: Rule = {
    line: words.tokens[0]?.line ?? 1,
    match: {},
    action: { kind: "continue" },
    counts: false,
  };
  let last: Rule[] | undefined;
  while (!words.isDone && words.peek() !== "comment" && !last) {
    if (words.take("counter")) {
      while (words.take("packets", "bytes")) words.next();
      rule.counts = true;
      continue;
    }
    if (VERDICTS.includes(words.peek())) {
      last = [{ ...rule, action: readVerdict(words, scope, rule.match) }];
      continue;
    }
    // A counter counts what has matched so far.
    if (rule.counts) rules.push({ ...rule, match: { ...rule.match } });
    rule.counts = false;
    const first = words.next();
    const name = SELECTORS.has(`meta ${first}`)
      ? `meta ${first}`
      : `${first} ${words.isDone ? "" : words.next()}`;
    const selector = SELECTORS.get(name);
    for (const [field, value] of Object.entries(selector?.needs ?? {}))
      narrow(rule.match, field as Field, value);
    if (name === "tcp flags") readTcpFlags(words, rule.match);
    else if (!selector) throw unsupported(name.trim());
    else if (words.take("vmap")) last = readVerdictMap(words, selector, scope, rule);
    else readMatch(words, name, selector, scope, rule.match);
  }
  if (words.take("comment")) words.next();
  words.end();
  return [...rules, ...(last ?? [rule])];
}
