// The statements of nftables after which a rule goes on: limits, logs, meters, and changes to a packet or its flow.

import { readValueMap } from "./nft-match.ts";
import { find, type Reading, requireFields } from "./nft-scope.ts";
import { readSelector, readSelectors, type Selector } from "./nft-selectors.ts";
import { keyOf, meterOf, type NamedSet, newMeter, parseDuration } from "./nft-sets.ts";
import { unquoted, type Words } from "./nft-tokens.ts";
import { unsupported } from "./report.ts";
import type { MarkField, Rate, Step } from "./rules.ts";
import { DSCP_CLASSES, MAX_WORD, NO_NAMES, names, parseNumber, rateOf, SECONDS_IN } from "./values.ts";

type MeterStep = Extract<Step, { kind: "meter" }>;

const BYTES_IN = names("bytes=1 kbytes=1024 mbytes=1048576");
const DEFAULT_BURST = 5;

function readNumber(words: Words, max = MAX_WORD): number {
  return parseNumber(words.next(), NO_NAMES, max);
}

/** From the word `rate` on: `rate over 10/second burst 20 packets`, or `rate 1 mbytes/second`. */
export function readRate(words: Words): Rate {
  words.expect("rate");
  const isOver = words.take("over", "until") === "over";
  let text = words.value();
  if (!text.includes("/")) text += words.value();
  const [, count, unit, period = ""] = /^(\d+)([km]?bytes)?\/(\w+)$/.exec(text) ?? [];
  const seconds = SECONDS_IN.get(period);
  if (!seconds) throw unsupported(`rate ${text}`);
  const amount = Number(count) * (BYTES_IN.get(unit ?? "") ?? 1);
  let burst = 0;
  if (words.take("burst"))
    burst = readNumber(words) * (BYTES_IN.get(words.expect(...(unit ? BYTES_IN.keys() : ["packets"]))) ?? 1);
  return rateOf(amount, seconds, unit ? amount + burst : burst || DEFAULT_BURST, {
    isOver,
    countsBytes: !!unit,
  });
}

export function readLimit({ words, scope, draft }: Reading): void {
  const rate = words.take("name") ? find(scope.limits, "limit", unquoted(words.next())) : readRate(words);
  draft.step({ kind: "limit", rate });
}

export function readCounter({ words, scope, draft }: Reading): void {
  if (words.take("name")) find(scope.counters, "counter", unquoted(words.next()));
  while (words.take("packets", "bytes")) words.next();
  draft.step({ kind: "count" });
}

/** Every line goes to the console in one form, whatever its level, flags and group. */
export function readLog({ words, draft }: Reading): void {
  let prefix = "";
  for (;;) {
    const option = words.take("prefix", "level", "flags", "group", "snaplen", "queue-threshold");
    if (!option) break;
    const value = words.next();
    if (option === "prefix") prefix = unquoted(value);
    if (option === "flags" && ["ip", "tcp"].includes(value))
      do words.expect("sequence", "options");
      while (words.take(","));
  }
  draft.step({ kind: "log", prefix });
}

/** After `ct count`. */
function readConnections(words: Words): MeterStep["connections"] {
  return { isOver: words.take("over") !== undefined, most: readNumber(words) };
}

export function readConnectionLimit({ words, draft }: Reading): void {
  const connections = readConnections(words);
  draft.step({ kind: "meter", use: "add", meter: newMeter(), key: [], timeoutMs: 0, connections });
}

/** The braces of `add @set { ip saddr timeout 1m limit rate 1/second }`. */
function readElementUpdate(reading: Reading, set: NamedSet, use: MeterStep["use"]): void {
  const { scope, draft } = reading;
  reading.words.expect("{");
  const words = reading.words.block();
  const selectors = readSelectors(words);
  requireFields(reading, selectors);
  const meter = meterOf(set, selectors, scope.machine);
  const step: MeterStep = { kind: "meter", use, meter, key: keyOf(selectors), timeoutMs: set.timeoutMs ?? 0 };
  while (!words.isDone) {
    const word = words.expect("timeout", "limit", "ct", "counter", "comment");
    if (word === "timeout") step.timeoutMs = parseDuration(words.next());
    else if (word === "limit") step.rate = readRate(words);
    else if (word === "ct" && words.expect("count")) step.connections = readConnections(words);
    else if (word === "comment") words.next();
    else scope.machine.report.note(words.line, "a set's elements are not counted.");
  }
  draft.step(step);
}

export function readSetUpdate(reading: Reading, use: "add" | "update" | "delete"): void {
  readElementUpdate(reading, find(reading.scope.sets, "set", reading.words.next().slice(1)), use);
}

export function readMeter(reading: Reading): void {
  const { words, scope } = reading;
  const name = unquoted(words.next());
  const size = words.take("size") ? readNumber(words) || undefined : undefined;
  const set = scope.sets.get(name) ?? { elements: [], parsed: new Map(), size, isDynamic: true };
  scope.sets.set(name, set);
  readElementUpdate(reading, set, "update");
}

/** A number, or either mark under any of `&`, `|` and `^` with numbers. */
function readMark(words: Words, to: MarkField): Step {
  if (/^\d/.test(words.peek()))
    return { kind: "mark", to, from: to, keep: 0, take: 0, value: readNumber(words) };
  const { field: from, name } = readSelector(words);
  if (from !== "mark" && from !== "flowMark") throw unsupported(`mark set ${name}`);
  let [take, value, tightest] = [MAX_WORD, 0, 0];
  const operators = ["&", "and", "^", "xor", "|", "or"];
  for (let operator = words.take(...operators); operator; operator = words.take(...operators)) {
    const [rank, operand] = [operators.indexOf(operator) >> 1, readNumber(words)];
    // They are applied from the left, which is right only while none binds tighter than the one before.
    if (rank < tightest) throw unsupported(operator);
    tightest = rank;
    if (rank === 0) [take, value] = [take & operand, value & operand];
    else if (rank === 1) value ^= operand;
    else [take, value] = [take & ~operand, value | operand];
  }
  return { kind: "mark", to, from, keep: 0, take: take >>> 0, value: value >>> 0 };
}

function readChange(words: Words, { field, name }: Selector): Step {
  if (field === "mark" || field === "flowMark") return readMark(words, field);
  if (field === "hopLimit") return { kind: "hopLimit", change: "set", value: readNumber(words, 255) };
  if (field === "dscp") return { kind: "dscp", value: parseNumber(words.next(), DSCP_CLASSES, 63) };
  if (field !== "mss") throw unsupported(`${name} set`);
  if (!words.take("rt")) return { kind: "clamp", mss: Math.max(1, readNumber(words, 65535)) };
  words.take("ip", "ip6");
  words.expect("mtu");
  return { kind: "clamp", mss: 0 };
}

/** After `SELECTOR set`. */
export function readAssignment(reading: Reading, selector: Selector): void {
  const { words, draft } = reading;
  // Setting what a packet lacks, a flow's mark or an option, does nothing, and the rule goes on.
  const { hasFlow: _, hasMss: __, ...needs } = selector.needs ?? {};
  requireFields(reading, [{ ...selector, needs }]);
  const map = readValueMap(reading);
  if (!map) {
    const step = readChange(words, selector);
    if (step.kind === "mark" && step.take !== 0 && step.from === "flowMark") draft.test("hasFlow", 1);
    draft.step(step);
    return;
  }
  draft.branch(
    map.flatMap(({ match, data }) => {
      if (!data) return [];
      const steps = [readChange(data, selector)];
      data.end();
      return { match, steps };
    }),
  );
}
