// What the matches and targets of iptables have in common: each is an extension with options of its own.

import type { Family } from "../../core/router/address.ts";
import type { Draft } from "./draft.ts";
import type { IpSet } from "./ipset.ts";
import type { Machine } from "./machine.ts";
import { Refusal } from "./report.ts";
import type { Chain, Meter, Rate } from "./rules.ts";
import { MAX_WORD, NO_NAMES, parseNumber } from "./values.ts";

/** A table of one family. */
export interface Section {
  family: Family;
  machine: Machine;
  chains: Map<string, Chain>;
  sets: Map<string, IpSet>;
  /** The lists of `recent` and `hashlimit`, which all tables share. Each keeps what its first rule gave it. */
  meters: Map<string, { meter: Meter; bits?: number; rate?: Rate }>;
}

export interface Option {
  /** Its first spelling, with no dashes. */
  name: string;
  /** Its values, joined by a space. */
  value: string;
  not: boolean;
}

export class Options {
  readonly all: Option[] = [];

  get(...names: string[]): Option | undefined {
    return this.all.findLast(({ name }) => names.includes(name));
  }

  require(...names: string[]): Option {
    const option = this.get(...names);
    if (!option) throw new Refusal(`${names.map((it) => `--${it}`).join(" or ")} is missing.`);
    return option;
  }

  number(name: string, absent: number, max = MAX_WORD): number {
    const option = this.get(name);
    return option ? parseNumber(option.value, NO_NAMES, max) : absent;
  }
}

export interface Extension {
  /** Like `!sport|source-port= syn`: `!` if it may be negated, its spellings, and `=` for each value. */
  options: string;
  apply(options: Options, draft: Draft, section: Section): void;
}

/** `VALUE` or `VALUE/MASK`. */
export function parseMasked(text: string): [value: number, mask: number] {
  const [value = 0, mask = MAX_WORD] = text
    .split(/\/(.*)/, 2)
    .map((it) => parseNumber(it, NO_NAMES, MAX_WORD));
  return [value, mask];
}
