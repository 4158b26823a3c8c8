// The tests in a rule of nftables: comparisons, masks, sets and maps.

import { find, type Reading, requireFields } from "./nft-scope.ts";
import { readSelectors, type Selector } from "./nft-selectors.ts";
import {
  type Element,
  keyOf,
  membersOf,
  meterOf,
  readBraces,
  readElements,
  readFlags,
  readKey,
  readValue,
} from "./nft-sets.ts";
import { bytesWhere, complement, only, type Ranges, union } from "./ranges.ts";
import { unsupported } from "./report.ts";
import { FIELDS, maxOf } from "./rules.ts";

const OPERATORS = new Map(Object.entries({ eq: "==", ne: "!=", lt: "<", gt: ">", le: "<=", ge: ">=" }));

function readOperator({ words }: Reading): string | undefined {
  const given = words.take(...[...OPERATORS].flat(), "!");
  return OPERATORS.get(given ?? "") ?? given;
}

/** The values that a comparison with one field accepts. */
function readComparison(reading: Reading, selector: Selector, operator: string | undefined): Ranges {
  const { words, scope } = reading;
  const max = maxOf(selector.field);
  let ranges = words.peek().startsWith("@")
    ? (membersOf(find(scope.sets, "set", words.next().slice(1)), [selector], scope.machine)[0]?.[
        selector.field
      ] ?? [])
    : readValue(words, selector, scope.machine);
  // After == or !=, nftables takes a list of states for all of them at once, which no packet has.
  while (selector.field === "state" && (operator ?? "!") === "!" && words.take(",", "|"))
    ranges = union([...ranges, ...readValue(words, selector, scope.machine)]);
  if (operator && /^[<>]/.test(operator)) {
    const [range, ...more] = ranges;
    if (!range || more.length > 0 || !selector.isOrdered) throw unsupported(`${selector.name} ${operator}`);
    ranges = operator === ">" || operator === "<=" ? [[0n, range[1]]] : [[range[0], max]];
  }
  return ["!=", "!", "<", ">"].includes(operator ?? "") ? complement(ranges, max) : ranges;
}

function contains(ranges: Ranges, value: number): boolean {
  return ranges.some(([low, high]) => low <= value && value <= high);
}

/** After the `&` of `ct state & (new | related) != 0`. */
function readStateMask(reading: Reading, selector: Selector): void {
  const { words, draft } = reading;
  const isWrapped = words.take("(");
  const states = readComparison(reading, selector, undefined);
  if (isWrapped) words.expect(")");
  const operator = words.expect("==", "!=");
  words.expect("0", "0x0");
  draft.test(selector.field, states, operator === "==");
}

/** After the `&` of `meta mark & 0xff == 1` or `tcp flags & (syn | ack) == syn`. */
function readMasked(reading: Reading, selector: Selector): void {
  const { words, scope, draft } = reading;
  const { field } = selector;
  if (field === "state") {
    readStateMask(reading, selector);
    return;
  }
  if (!selector.isOrdered) throw unsupported(`${selector.name} &`);
  const mask = readFlags(words, selector, scope.machine, "|");
  const operator = readOperator(reading);
  if (field === "mark" || field === "flowMark") {
    if (operator && !/^[=!]=$/.test(operator)) throw unsupported(`${selector.name} & ${operator}`);
    const value = readFlags(words, selector, scope.machine);
    draft.step({ kind: "bits", field, mask, value, negated: operator === "!=" });
    return;
  }
  const wanted = readComparison(reading, selector, operator);
  const values = Array.from({ length: 256 ** FIELDS[field] }, (_, value) => value);
  draft.test(field, union(values.flatMap((value) => (contains(wanted, value & mask) ? only(value) : []))));
}

/** `syn` (any of these), `== syn`, or `syn / syn,ack`. */
function readFlagTest(
  { words, scope, draft }: Reading,
  selector: Selector,
  operator: string | undefined,
): void {
  if (operator && /^[<>]/.test(operator)) throw unsupported(`${selector.name} ${operator}`);
  const value = readFlags(words, selector, scope.machine, ",", "|");
  const mask = words.take("/") ? readFlags(words, selector, scope.machine, ",", "|") : undefined;
  const isBitTest = mask === undefined && (operator ?? "!") === "!";
  const ranges = bytesWhere((bits) => (isBitTest ? (bits & value) !== 0 : (bits & (mask ?? 255)) === value));
  draft.test(selector.field, ranges, operator?.startsWith("!"));
}

/** What follows the selectors of a test. */
export function readTest(reading: Reading, selectors: Selector[]): void {
  const { words, scope, draft } = reading;
  const single = selectors.length === 1 ? selectors[0] : undefined;
  requireFields(reading, selectors);
  if (single && words.take("&", "and")) {
    readMasked(reading, single);
    return;
  }
  const operator = readOperator(reading);
  const set = words.peek().startsWith("@") ? find(scope.sets, "set", words.peek().slice(1)) : undefined;
  if (single && !set?.isDynamic) {
    if (single.flags && !set && words.peek() !== "{") readFlagTest(reading, single, operator);
    else draft.test(single.field, readComparison(reading, single, operator));
    return;
  }
  if (operator && !/^[=!]=$/.test(operator)) throw unsupported(operator);
  const negated = operator === "!=";
  if (set) words.next();
  if (set?.isDynamic) {
    const meter = meterOf(set, selectors, scope.machine);
    draft.step({
      kind: "meter",
      use: negated ? "lacks" : "has",
      meter,
      key: keyOf(selectors),
      timeoutMs: 0,
    });
    return;
  }
  const members = set ?? (words.take("{") && { elements: readBraces(words), parsed: new Map() });
  draft.anyOf(
    members ? membersOf(members, selectors, scope.machine) : [readKey(words, selectors, scope.machine)],
    negated,
  );
}

/** What follows `map` or `vmap`. */
export function readMap(reading: Reading, selectors: Selector[]): Element[] {
  const { words, scope } = reading;
  requireFields(reading, selectors);
  if (!words.peek().startsWith("@")) {
    words.expect("{");
    return readElements(readBraces(words), selectors, scope.machine, "map");
  }
  const map = find(scope.sets, "map", words.next().slice(1));
  if (map.isDynamic) throw unsupported("a map that packets or time change");
  return readElements(map.elements, selectors, scope.machine, "map");
}

/** The map that gives a statement its value, as in `dnat to tcp dport map { ... }`, if there is one. */
export function readValueMap(reading: Reading): Element[] | undefined {
  const { words } = reading;
  let ahead = 0;
  while (/^([a-z][\w-]*|\.)$/.test(words.peek(ahead)) && words.peek(ahead) !== "map") ahead++;
  if (ahead === 0 || words.peek(ahead) !== "map") return undefined;
  const selectors = readSelectors(words);
  words.expect("map");
  return readMap(reading, selectors);
}
