// The statements that end a rule of nftables: verdicts, `reject` and NAT.

import type { Family } from "../../core/router/address.ts";
import type { Branch } from "./draft.ts";
import { readValueMap } from "./nft-match.ts";
import type { Reading, Scope } from "./nft-scope.ts";
import { unquoted, type Words } from "./nft-tokens.ts";
import { only } from "./ranges.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import { type Action, narrow, type Translation } from "./rules.ts";
import { PORT_UNREACHABLE, parseDestination, parseNumber, UNREACHABLE_CODES } from "./values.ts";

export const VERDICTS = ["accept", "drop", "continue", "return", "jump", "goto"];
const ANY_FAMILY_CODES = new Map<string, readonly [number, number]>([
  ["no-route", [0, 0]],
  ["port-unreachable", PORT_UNREACHABLE],
  ["host-unreachable", [1, 3]],
  ["admin-prohibited", [13, 1]],
]);
const NAT_FLAGS = ["random", "fully-random", "persistent"];

export function readVerdict(words: Words, scope: Scope): Action {
  const kind = words.expect(...VERDICTS);
  if (kind !== "jump" && kind !== "goto") return { kind: kind as "accept" | "drop" | "continue" | "return" };
  const name = unquoted(words.next());
  const chain = scope.chains.get(name);
  if (!chain || chain.hook) throw new Refusal(`this table has no regular chain ${quoted(name)}.`);
  return { kind, chain };
}

/** nftables tests what a kind of reply needs before all else in the rule. */
export function readReject({ words, draft }: Reading): Action {
  if (!words.take("with")) return { kind: "reject", codes: PORT_UNREACHABLE };
  const kind = words.expect("tcp", "icmp", "icmpv6", "icmpx");
  if (kind === "tcp") {
    words.expect("reset");
    narrow(draft.first, "protocol", 6);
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
  narrow(draft.first, "family", family);
  return { kind: "reject", codes: [code, code] };
}

/** An address and a port as one text, however spaces and variables have cut it up. A map joins them with a dot. */
function readDestination(words: Words): string {
  let text = words.value();
  while (/[:[]$/.test(text.replace(/::$/, "")) || /^[:\]]/.test(words.peek())) text += words.value();
  if (!words.take(".")) return text;
  return `${text.includes(":") ? `[${text}]` : text}:${words.value()}`;
}

export function readTranslation(reading: Reading, type: Translation["type"]): void {
  const { words, scope, draft } = reading;
  const takesAddress = type === "snat" || type === "dnat";
  const named = takesAddress ? words.take("ip", "ip6") : undefined;
  const keepsHost = words.take("prefix") !== undefined;
  if (words.take("addr")) for (const word of [".", "port"]) words.expect(word);
  const hasTarget = words.take("to") !== undefined || takesAddress;
  const map = hasTarget ? readValueMap(reading) : undefined;
  const targets = map ?? [{ match: {}, data: hasTarget ? words : undefined }];
  const texts = targets.map(({ data }) => (data ? readDestination(data) : ""));
  const flags: string[] = [];
  while (NAT_FLAGS.includes(words.peek())) flags.push(words.next(), words.take(",") ?? "");

  const branches = targets.map(({ match }, at): Branch => {
    const text = texts[at] ?? "";
    const written: Family = /:.*:/.test(text) ? 6 : 4;
    const family = named
      ? named === "ip"
        ? 4
        : 6
      : scope.families.length > 1
        ? written
        : (scope.families[0] ?? 4);
    const to = text ? parseDestination(takesAddress || text.startsWith(":") ? text : `:${text}`, family) : {};
    const action: Translation = {
      kind: "translate",
      type,
      ...to,
      isRandom: flags.some((it) => it.endsWith("random")),
      isPersistent: flags.includes("persistent"),
      keepsHost,
    };
    return { match: to.addresses || named ? { ...match, family: only(family) } : match, action };
  });
  if (map) {
    for (const { data } of map) data?.end();
    draft.branch(branches);
  } else {
    draft.anyOf(branches.map(({ match }) => match));
  }
  draft.end(map ? undefined : branches[0]?.action);
}
