// The sets and maps of nftables. Their elements stay words until a rule uses them, since its selectors say how they
// are to be read.

import { hostMask } from "../../core/router/address.ts";
import type { Machine } from "./machine.ts";
import { bitsOf, type Selector } from "./nft-selectors.ts";
import { type Token, Words } from "./nft-tokens.ts";
import { type Range, type Ranges, union } from "./ranges.ts";
import { quoted, Refusal } from "./report.ts";
import { FIELDS, type Match, type Meter, type MeterKey } from "./rules.ts";

const MAX_NESTING = 8;
const MAX_KEY_BYTES = 40;
const DEFAULT_METER_SIZE = 65535;
const MS_IN: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

export interface NamedSet {
  elements: Words[];
  size?: number;
  timeoutMs?: number;
  /** Whether packets or time change it. */
  isDynamic?: boolean;
  meter?: { meter: Meter; keyBytes: number };
  /** By the selectors that it was read for. */
  parsed: Map<string, Match[]>;
}

export interface Element {
  match: Match;
  timeoutMs?: number;
  /** What a map gives for it. */
  data?: Words;
}

/** Such as `1h30m`. */
export function parseDuration(text: string): number {
  const parts = [...(/^\d+$/.test(text) ? `${text}s` : text).matchAll(/(\d+)(ms|[dhms])|./g)];
  const total = parts.reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (MS_IN[unit] ?? Number.NaN),
    0,
  );
  if (!(total < 2 ** 32)) throw new Refusal(`${quoted(text)} is not a time of under 49 days, like 1h30m.`);
  return total;
}

/** After an opening brace. A set within a set, as a variable makes one, gives its elements. */
export function readBraces(words: Words, depth = 0): Words[] {
  if (depth > MAX_NESTING) throw new Refusal("sets are nested too deeply.");
  return words
    .block()
    .split(",")
    .flatMap((element) => {
      if (element.tokens.at(-1)?.text !== "}" || !element.take("{")) return element;
      const inner = readBraces(element, depth + 1);
      element.end();
      return inner;
    });
}

/** A map's colon need not stand apart, though addresses have colons too. */
function withColonApart(tokens: Token[]): Token[] {
  if (tokens.some(({ text }) => text === ":")) return tokens;
  const forms = [/^(.*[^:]):()$/, /^():([^:].*)$/, /^([^:]+):([^:]+)$/, /^(.+):([a-z]*[g-z][a-z]*)$/];
  for (const [at, token] of tokens.entries()) {
    const parts = token.text.startsWith('"') ? null : forms.map((it) => it.exec(token.text)).find(Boolean);
    if (!parts) continue;
    const texts = [parts[1] ?? "", ":", parts[2] ?? ""].filter(Boolean);
    return tokens.toSpliced(at, 1, ...texts.map((text) => ({ ...token, text })));
  }
  return tokens;
}

/** Bits by their names, joined by any of `joints`. */
export function readFlags(words: Words, selector: Selector, machine: Machine, ...joints: string[]): number {
  const isWrapped = words.take("(");
  let bits = 0;
  do bits |= Number(selector.parse(words.next(), machine, words.line)[0]?.[0]);
  while (words.take(...joints));
  if (isWrapped) words.expect(")");
  return bits >>> 0;
}

/** Under a netmask, an address stands for its whole network. */
function widened(ranges: Ranges, { bits }: Selector): Ranges {
  if (bits === undefined) return ranges;
  const hosts = hostMask(bits);
  return ranges
    .map(([low, high]): Range => [(low + hosts) & ~hosts, high | hosts])
    .filter(([low, high]) => low <= high);
}

export function readValue(words: Words, selector: Selector, machine: Machine): Ranges {
  if (words.take("{")) return union(readBraces(words).flatMap((it) => readValue(it, selector, machine)));
  if (!selector.flags) return widened(selector.parse(words.value(), machine, words.line), selector);
  const bits = BigInt(readFlags(words, selector, machine, "|"));
  return [[bits, bits]];
}

export function readKey(words: Words, selectors: Selector[], machine: Machine): Match {
  const match: Match = {};
  for (const selector of selectors) {
    if (selector !== selectors[0]) words.expect(".");
    match[selector.field] = readValue(words, selector, machine);
  }
  return match;
}

/** Each element that is wrong is refused on its own line. */
export function readElements(
  all: Words[],
  selectors: Selector[],
  machine: Machine,
  kind: "set" | "map",
): Element[] {
  const read = (words: Words): Element => {
    const element: Element = { match: readKey(words, selectors, machine) };
    while (["comment", "timeout", "expires", "counter"].includes(words.peek())) {
      const option = words.next();
      if (option === "timeout") element.timeoutMs = parseDuration(words.next());
      else if (option !== "counter") words.next();
      else machine.report.note(words.line, "a set's elements are not counted.");
      while (option === "counter" && words.take("packets", "bytes")) words.next();
    }
    if (kind === "set") words.end();
    else words.expect(":");
    return { ...element, data: words };
  };
  return all.flatMap(({ tokens }) => {
    const words = new Words(kind === "map" ? withColonApart(tokens) : tokens);
    return machine.report.attempt(tokens[0]?.line ?? 1, () => read(words)) ?? [];
  });
}

/** The matches of which a member meets one. For a single field, that is one match. */
export function membersOf(set: NamedSet, selectors: Selector[], machine: Machine): Match[] {
  const use = selectors.map(({ name, bits }) => `${name}/${bits}`).join();
  let matches = set.parsed.get(use);
  if (matches) return matches;
  matches = readElements(set.elements, selectors, machine, "set").map(({ match }) => match);
  const [{ field } = { field: undefined }, ...others] = selectors;
  if (field && others.length === 0) matches = [{ [field]: union(matches.flatMap((it) => it[field] ?? [])) }];
  set.parsed.set(use, matches);
  return matches;
}

export function newMeter(size = DEFAULT_METER_SIZE): Meter {
  return { size, stamps: 0, initial: [] };
}

export function keyOf(selectors: Selector[]): MeterKey {
  return selectors.map((selector) => ({ field: selector.field, bits: bitsOf(selector) }));
}

/** A field's share of a meter's key. IPv4's addresses take less than their field. */
function keyBytesOf({ field, needs, bits }: Selector): number {
  return bits !== undefined && needs?.family === 4 ? 4 : FIELDS[field];
}

export function meterOf(set: NamedSet, selectors: Selector[], machine: Machine): Meter {
  const keyBytes = selectors.reduce((sum, it) => sum + keyBytesOf(it), 0);
  if (keyBytes > MAX_KEY_BYTES)
    throw new Refusal(`a dynamic set's key may have ${MAX_KEY_BYTES} bytes at most.`);
  if (set.meter && set.meter.keyBytes !== keyBytes) throw new Refusal("the set has keys of another type.");
  if (set.meter) return set.meter.meter;
  const meter = newMeter(set.size);
  set.meter = { meter, keyBytes };
  const bytesOf = (match: Match, selector: Selector): number[] => {
    const [[low, high] = [0n, -1n], ...more] = match[selector.field] ?? [];
    const [width, count] = [FIELDS[selector.field], keyBytesOf(selector)];
    if (more.length > 0 || (high - low) >> BigInt(8 * width - bitsOf(selector)) !== 0n)
      throw new Refusal("a set that packets or time change cannot hold ranges.");
    return Array.from({ length: count }, (_, at) => Number((low >> BigInt(8 * (width - 1 - at))) & 255n));
  };
  for (const { match, timeoutMs = set.timeoutMs ?? 0 } of readElements(
    set.elements,
    selectors,
    machine,
    "set",
  ))
    meter.initial.push({ key: selectors.flatMap((it) => bytesOf(match, it)), timeoutMs });
  return meter;
}
