// What a rule of nftables can name: the chains, sets and objects of its table.

import type { Family } from "../../core/router/address.ts";
import type { Draft } from "./draft.ts";
import type { Machine } from "./machine.ts";
import type { Selector } from "./nft-selectors.ts";
import type { NamedSet } from "./nft-sets.ts";
import type { Words } from "./nft-tokens.ts";
import { quoted, Refusal } from "./report.ts";
import type { Chain, Field, Rate } from "./rules.ts";

export interface Scope {
  machine: Machine;
  families: Family[];
  chains: Map<string, Chain>;
  /** Maps and meters too. */
  sets: Map<string, NamedSet>;
  limits: Map<string, Rate>;
  counters: Map<string, true>;
}

/** A rule that is being read. */
export interface Reading {
  words: Words;
  scope: Scope;
  draft: Draft;
}

export function find<T>(all: Map<string, T>, kind: string, name: string): T {
  const found = all.get(name);
  if (!found) throw new Refusal(`there is no ${kind} ${quoted(name)}.`);
  return found;
}

export function requireFields({ draft }: Reading, selectors: Selector[]): void {
  for (const { field, needs = {} } of selectors) {
    for (const [needed, value] of Object.entries(needs)) draft.test(needed as Field, value);
    // A frame that we make has no source yet, and a packet with no routing header has no type of one.
    if (field === "sourceMac" || field === "routingType") draft.test(field, 0, true);
  }
}
