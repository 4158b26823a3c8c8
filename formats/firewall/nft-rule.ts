// One rule of nftables: a run of tests and statements.

import { Draft } from "./draft.ts";
import { noteOwner } from "./machine.ts";
import { readMap, readTest } from "./nft-match.ts";
import type { Reading, Scope } from "./nft-scope.ts";
import { readSelectors, type Selector } from "./nft-selectors.ts";
import {
  readAssignment,
  readConnectionLimit,
  readCounter,
  readLimit,
  readLog,
  readMeter,
  readSetUpdate,
} from "./nft-steps.ts";
import type { Words } from "./nft-tokens.ts";
import { readReject, readTranslation, readVerdict, VERDICTS } from "./nft-verdicts.ts";
import { Refusal } from "./report.ts";
import type { Rule } from "./rules.ts";

function readOwner({ words, scope, draft }: Reading): void {
  noteOwner(scope.machine, draft.line);
  words.take("==", "!=", "<", ">", "<=", ">=");
  if (words.next() === "{") words.block();
  draft.anyOf([]);
}

/** That is how nftables lists a part of iptables that it has no words for. */
function refuseExtension(): never {
  throw new Refusal("this rule was made by iptables. Give the output of iptables-save instead.");
}

/** By their first word or two. Each reads what follows those. */
const STATEMENTS = new Map<string, (reading: Reading) => void>([
  ["counter", readCounter],
  ["limit", readLimit],
  ["log", readLog],
  ["meter", readMeter],
  ["ct count", readConnectionLimit],
  ["xt", refuseExtension],
  ["notrack", ({ draft }) => draft.step({ kind: "notrack" })],
  ["reject", (reading) => reading.draft.end(readReject(reading))],
  ...["skuid", "skgid", "meta skuid", "meta skgid"].map((name) => [name, readOwner] as const),
  ...(["add", "update", "delete"] as const).map(
    (use) => [use, (reading: Reading) => readSetUpdate(reading, use)] as const,
  ),
  ...(["snat", "dnat", "masquerade", "redirect"] as const).map(
    (type) => [type, (reading: Reading) => readTranslation(reading, type)] as const,
  ),
]);

function readVerdictMap(reading: Reading, selectors: Selector[]): void {
  const { scope, draft } = reading;
  const branches = readMap(reading, selectors).flatMap(({ match, data }) => {
    if (!data) return [];
    const action = readVerdict(data, scope);
    data.end();
    return { match, action };
  });
  draft.branch(branches);
}

function readPart(reading: Reading): void {
  const { words, scope, draft } = reading;
  if (VERDICTS.includes(words.peek())) {
    draft.end(readVerdict(words, scope));
    return;
  }
  for (const name of [[words.peek()], [words.peek(), words.peek(1)]]) {
    const statement = STATEMENTS.get(name.join(" "));
    if (!statement) continue;
    for (const word of name) words.expect(word);
    statement(reading);
    return;
  }
  const selectors = readSelectors(words);
  const [first] = selectors;
  if (words.take("vmap")) readVerdictMap(reading, selectors);
  else if (first && selectors.length === 1 && words.take("set")) readAssignment(reading, first);
  else readTest(reading, selectors);
}

export function readRule(words: Words, scope: Scope): Rule {
  const draft = new Draft(words.tokens[0]?.line ?? 1);
  while (!words.isDone && words.peek() !== "comment" && !draft.isEnded) readPart({ words, scope, draft });
  if (words.take("comment")) words.next();
  words.end();
  return draft.finish();
}
