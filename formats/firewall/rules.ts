// What both rule languages are read into. A rule has a match, which the chain's decision diagram tests, then steps,
// which the kernel takes in order, and then an action. A step that fails ends its rule.

import type { Family } from "../../core/router/address.ts";
import { complement, intersection, only, type Range, type Ranges } from "./ranges.ts";

/** A packet's key, with each field's bytes. kernel/firewall/src/rules/key.rs fills it in this order. */
export const FIELDS = {
  family: 1,
  input: 1,
  output: 1,
  state: 1,
  protocol: 1,
  /** What follows the fixed IP header, which in IPv6 may be an extension. */
  nextHeader: 1,
  /** 0 for a fragment but the first, which has none of the next five. */
  hasTransport: 1,
  tcpFlags: 1,
  icmpType: 1,
  icmpCode: 1,
  destinationPort: 2,
  sourcePort: 2,
  /** An IPv4 address takes the first four bytes. */
  source: 16,
  destination: 16,

  /** 0 for a packet of no tracked flow, which has none of the next seven. */
  hasFlow: 1,
  isReply: 1,
  status: 1,
  flowMark: 4,
  originalDestinationPort: 2,
  originalSourcePort: 2,
  originalSource: 16,
  originalDestination: 16,

  sourceType: 1,
  destinationType: 1,
  /** As if the input interface had the only addresses. */
  destinationTypeOnInput: 1,
  /** The route to the source: 0 if there is none, 1 if it is through the input interface, and 2 if through another. */
  reversePath: 1,

  mark: 4,
  /** Of the Ethernet frame: 0 for unicast, 1 for broadcast, and 2 for multicast. */
  packetType: 1,
  hopLimit: 1,
  dscp: 1,
  length: 2,
  /** IPv4's flags and offset. */
  fragmentField: 2,
  /** 0 with no IPv6 routing header, or else its type plus one. */
  routingType: 2,
  hasMss: 1,
  mss: 2,
  sourceMac: 6,
} as const;
export type Field = keyof typeof FIELDS;
export const FIELD_ORDER = Object.keys(FIELDS) as Field[];

/** Each begins a part of the key that the kernel fills only if some rule reads it. */
export const OPTIONAL_PARTS: Field[] = ["hasFlow", "sourceType", "mark"];

export function offsetOf(field: Field): number {
  return FIELD_ORDER.slice(0, FIELD_ORDER.indexOf(field)).reduce((sum, it) => sum + FIELDS[it], 0);
}

export type Match = Partial<Record<Field, Ranges>>;

export const HOOKS = ["prerouting", "input", "forward", "output", "postrouting"] as const;
export type HookName = (typeof HOOKS)[number];

/** A token bucket, in which a packet or a byte costs `cost` nanoseconds. Rules that share the object share the bucket. */
export interface Rate {
  cost: number;
  capacity: number;
  countsBytes: boolean;
  /** Whether it matches what exceeds the rate. */
  isOver: boolean;
}

/** The leading bits of each of these fields, joined. */
export type MeterKey = { field: Field; bits: number }[];

/** A set that packets change: a dynamic set, a meter, or a list of `recent` or `hashlimit`. */
export interface Meter {
  size: number;
  /** How many of its last packets' times an element keeps. */
  stamps: number;
  initial: { key: number[]; timeoutMs: number }[];
}

export type MarkField = "mark" | "flowMark";

export type Step =
  /** Those of one line share their counter. */
  | { kind: "count" }
  | { kind: "bits"; field: MarkField; mask: number; value: number; negated: boolean }
  | { kind: "limit"; rate: Rate }
  | { kind: "log"; prefix: string }
  /** `to` becomes `(to & keep) ^ (from & take) ^ value`. */
  | { kind: "mark"; to: MarkField; from: MarkField; keep: number; take: number; value: number }
  /** With 0, to what the routes' MTUs allow. */
  | { kind: "clamp"; mss: number }
  | { kind: "notrack" }
  | { kind: "hopLimit"; change: "set" | "add" | "subtract"; value: number }
  | { kind: "dscp"; value: number }
  | {
      kind: "meter";
      /** `require` is `update`, but drops the packet if the meter is full. */
      use: "has" | "lacks" | "add" | "update" | "require" | "delete";
      meter: Meter;
      key: MeterKey;
      timeoutMs: number;
      /** Each element has a bucket of its own. */
      rate?: Rate;
      connections?: { most: number; isOver: boolean };
    }
  | {
      kind: "recent";
      use: "set" | "rcheck" | "update" | "remove";
      meter: Meter;
      key: MeterKey;
      seconds: number;
      hits: number;
      negated: boolean;
      needsSameTtl: boolean;
    };

export interface Translation {
  kind: "translate";
  type: "snat" | "dnat" | "masquerade" | "redirect";
  addresses?: Range;
  ports?: Range;
  isRandom: boolean;
  /** The address depends on the source alone. */
  isPersistent?: boolean;
  /** The addresses are a prefix, within which the packet's address keeps its host bits. */
  keepsHost?: boolean;
}

export type Action =
  | { kind: "continue" | "accept" | "drop" | "return" | "reset" }
  | { kind: "jump" | "goto"; chain: Chain }
  /** With the code of "destination unreachable" in each family. */
  | { kind: "reject"; codes: readonly [v4: number, v6: number] }
  /** The first case that matches goes on as the rest of the rule. */
  | { kind: "select"; cases: Rule[] }
  | Translation;

export interface Rule {
  line: number;
  match: Match;
  steps: Step[];
  action: Action;
}

export interface Hook {
  name: HookName;
  type: "filter" | "nat";
  priority: number;
  policy: "accept" | "drop";
}

export interface Chain {
  name: string;
  line: number;
  families: Family[];
  rules: Rule[];
  hook?: Hook;
}

export function maxOf(field: Field): bigint {
  return (1n << BigInt(8 * FIELDS[field])) - 1n;
}

export function fieldsOf(match: Match): Field[] {
  return Object.keys(match) as Field[];
}

/** Adds a condition to those that `match` has. */
export function narrow(match: Match, field: Field, ranges: Ranges | number, negated = false): void {
  const given = typeof ranges === "number" ? only(ranges) : ranges;
  const wanted = negated ? complement(given, maxOf(field)) : given;
  const before = match[field];
  match[field] = before ? intersection(before, wanted, maxOf(field)) : wanted;
}

/** What matches both. */
export function both(a: Match, b: Match): Match {
  const match = { ...a };
  for (const field of fieldsOf(b)) narrow(match, field, b[field] ?? []);
  return match;
}

export function canMatch({ match }: Rule): boolean {
  return Object.values(match).every((ranges) => ranges.length > 0);
}

/** The rules, and the cases of their selections at any depth. */
export function withCases(rules: Rule[]): Rule[] {
  const [all, seen] = [[...rules], new Set<Action>()];
  for (const { action } of all) {
    if (action.kind !== "select" || seen.has(action)) continue;
    seen.add(action);
    for (const it of action.cases) all.push(it);
  }
  return all;
}
