// What both rule languages are read into.

import { UnikilnError } from "../../core/errors.ts";
import type { Family } from "../../core/router/address.ts";
import { complement, intersection, only, type Ranges } from "./ranges.ts";

/** A packet's key, with each field's bytes. kernel/firewall/src/packet.rs fills it in this order. */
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
} as const;
export type Field = keyof typeof FIELDS;

export type Match = Partial<Record<Field, Ranges>>;

export const HOOKS = ["input", "forward", "output"] as const;
export type HookName = (typeof HOOKS)[number];

export type Action =
  | { kind: "continue" | "accept" | "drop" | "return" | "reset" }
  | { kind: "jump" | "goto"; chain: Chain }
  /** With the code of "destination unreachable" in each family. */
  | { kind: "reject"; codes: readonly [v4: number, v6: number] };

export interface Rule {
  line: number;
  match: Match;
  action: Action;
  /** Rules of one line share their counter. */
  counts: boolean;
}

export interface Chain {
  name: string;
  line: number;
  rules: Rule[];
  hook?: { name: HookName; priority: number; policy: "accept" | "drop"; families: Family[] };
}

/** Thrown where the line is not known. {@link atLine} adds it. */
export class Refusal extends Error {}

export function refusedAt(line: number, reason: string): UnikilnError {
  return new UnikilnError("invalid_config", `Line ${line} of the rules: ${reason}`);
}

export function atLine<T>(line: number | (() => number), read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw refusedAt(typeof line === "number" ? line : line(), error.message);
  }
}

export function quoted(text: string): string {
  return JSON.stringify(text.slice(0, 60));
}

export function unsupported(what: string): Refusal {
  return new Refusal(`${quoted(what)} is not supported here. docs/firewall.md lists what is.`);
}

export function maxOf(field: Field): bigint {
  return (1n << BigInt(8 * FIELDS[field])) - 1n;
}

/** Adds a condition to those that `match` has. */
export function narrow(match: Match, field: Field, ranges: Ranges | number, negated = false): void {
  const given = typeof ranges === "number" ? only(ranges) : ranges;
  const wanted = negated ? complement(given, maxOf(field)) : given;
  const before = match[field];
  match[field] = before ? intersection(before, wanted, maxOf(field)) : wanted;
}
