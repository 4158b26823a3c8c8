// An nftables file: what `nft list ruleset` prints, and the commands that people write.

import type { Family } from "../../core/router/address.ts";
import type { Machine } from "./machine.ts";
import { readRule } from "./nft-rule.ts";
import { find, type Scope } from "./nft-scope.ts";
import { type NamedSet, parseDuration, readBraces } from "./nft-sets.ts";
import { readRate } from "./nft-steps.ts";
import { type Token, tokenize, unquoted, Words } from "./nft-tokens.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import { type Chain, HOOKS, type HookName } from "./rules.ts";
import { MAX_WORD, NO_NAMES, parseNumber } from "./values.ts";

interface Table extends Scope {
  /** Rules are read last, since they may name a chain or set that comes later. */
  unread: Map<Chain, Words[]>;
}

const TABLE_FAMILIES = new Map<string, Family[]>([
  ["ip", [4]],
  ["ip6", [6]],
  ["inet", [4, 6]],
]);
const PRIORITIES = new Map(
  Object.entries({ raw: -300, mangle: -150, dstnat: -100, filter: 0, security: 50, srcnat: 100 }),
);
const MEMBERS = ["chain", "set", "map", "counter", "limit"];

function missingInclude(words: Words): Refusal {
  return new Refusal(
    `${quoted(unquoted(words.next()))} cannot be included. Put it in the folder of the main file or below, ` +
      "as in nftables.d/ for /etc/nftables.d/, and upload them together.",
  );
}

class Reader {
  readonly tables = new Map<string, Table>();
  readonly #variables = new Map<string, Token[]>();
  constructor(private readonly machine: Machine) {}

  eachStatement(words: Words, read: (statement: Words) => void): void {
    for (const statement of words.split("\n", ";")) {
      this.machine.report.attempt(
        () => statement.line,
        () => {
          if (statement.take("include")) throw missingInclude(statement);
          if (!this.#readDefinition(statement) && !statement.take("comment")) read(statement);
        },
      );
    }
  }

  readCommand(words: Words): void {
    const verb = words.take("add", "create", "insert", "delete", "destroy", "flush", "list") ?? "add";
    if (verb === "list") return;
    if (verb === "flush" && words.take("ruleset")) {
      const family = words.isDone ? "" : `${words.next()} `;
      for (const key of this.tables.keys()) if (key.startsWith(family)) this.tables.delete(key);
      words.end();
      return;
    }
    const kind = words.take("table", "rule", "element", ...MEMBERS);
    const family = words.take("ip", "ip6", "inet", "arp", "bridge", "netdev");
    // `add rule` may be left out.
    if (!kind && !family && !this.tables.has(`ip ${words.peek()}`)) throw unsupported(words.next());
    const [families, key] = [
      TABLE_FAMILIES.get(family ?? "ip"),
      `${family ?? "ip"} ${unquoted(words.next())}`,
    ];
    if (!families) throw unsupported(`table ${family}`);
    if (verb === "flush") {
      flush(kind ?? "rule", words, find(this.tables, "table", key));
      return;
    }
    if (verb === "delete" || verb === "destroy") {
      if (kind !== "table") throw unsupported(`${verb} ${kind}`);
      return void this.tables.delete(key);
    }
    if (kind === "table" && !this.tables.has(key)) {
      const members = { chains: new Map(), sets: new Map(), limits: new Map(), counters: new Map() };
      this.tables.set(key, { families, machine: this.machine, ...members, unread: new Map() });
    }
    const table = find(this.tables, "table", key);
    if (kind === "table") {
      this.#readBlock(words, (statement) => this.#readMember(statement.next(), statement, table));
    } else if (!kind || kind === "rule") {
      const rules = table.unread.get(find(table.chains, "chain", unquoted(words.next())));
      rules?.[verb === "insert" ? "unshift" : "push"](words.expand(this.#variables));
    } else if (kind === "element") {
      this.#readElements(find(table.sets, "set", unquoted(words.next())), words);
    } else {
      this.#readMember(kind, words, table);
    }
  }

  #readDefinition(words: Words): boolean {
    const verb = words.take("define", "redefine", "undefine");
    if (verb === "undefine") this.#variables.delete(words.next());
    if (!verb || verb === "undefine") return !!verb;
    const name = words.next();
    words.expect("=");
    this.#variables.set(name, words.expand(this.#variables).tokens);
    return true;
  }

  #readBlock(words: Words, read: (statement: Words) => void): void {
    if (words.take("{")) this.eachStatement(words.block(), read);
    words.end();
  }

  #readMember(kind: string, words: Words, table: Table): void {
    if (!MEMBERS.includes(kind))
      throw unsupported(kind === "ct" || kind === "flags" ? `${kind} ${words.next()}` : kind);
    const name = unquoted(words.next());
    if (kind === "counter") {
      table.counters.set(name, true);
    } else if (kind === "limit") {
      const read = (statement: Words): void => {
        const expanded = statement.expand(this.#variables);
        table.limits.set(name, readRate(expanded));
        expanded.end();
      };
      if (words.peek() === "{") this.#readBlock(words, read);
      else read(words);
    } else if (kind === "chain") {
      this.#readChain(name, words, table);
    } else {
      const set = table.sets.get(name) ?? { elements: [], parsed: new Map() };
      table.sets.set(name, set);
      this.#readBlock(words, (statement) => this.#readSetProperty(set, statement));
    }
  }

  #readChain(name: string, words: Words, table: Table): void {
    const chain = table.chains.get(name) ?? { name, line: words.line, families: table.families, rules: [] };
    const unread = table.unread.get(chain) ?? [];
    table.chains.set(name, chain);
    table.unread.set(chain, unread);
    this.#readBlock(words, (statement) => {
      const expanded = statement.expand(this.#variables);
      if (!["type", "policy"].includes(expanded.peek())) unread.push(expanded);
      else
        this.machine.report.attempt(
          () => expanded.line,
          () => readHook(expanded, chain),
        );
    });
  }

  /** A set's type is left unread, since each rule that uses the set says what its elements must be. */
  #readSetProperty(set: NamedSet, statement: Words): void {
    const property = statement.next();
    if (property === "type" || property === "typeof") return;
    if (property === "elements") {
      statement.expect("=");
      this.#readElements(set, statement);
      return;
    }
    const words = statement.expand(this.#variables);
    if (property === "flags")
      do words.expect("interval", "constant", "dynamic", "timeout");
      while (words.take(","));
    else if (property === "size") set.size = parseNumber(words.next(), NO_NAMES, MAX_WORD) || undefined;
    else if (property === "timeout") set.timeoutMs = parseDuration(words.next());
    else if (property === "policy" || property === "gc-interval") words.next();
    else if (property === "counter")
      this.machine.report.note(statement.line, "a set's elements are not counted.");
    else if (property !== "auto-merge") throw unsupported(property);
    if (!words.isDone) throw new Refusal(`${quoted(words.next())} is not expected here.`);
  }

  #readElements(set: NamedSet, words: Words): void {
    const list = words.expand(this.#variables);
    list.expect("{");
    for (const element of readBraces(list)) set.elements.push(element);
    list.end();
  }
}

function flush(kind: string, words: Words, table: Table): void {
  if (kind === "table") for (const rules of table.unread.values()) rules.length = 0;
  else if (kind === "chain") table.unread.get(find(table.chains, kind, unquoted(words.next())))?.splice(0);
  else if (kind === "set" || kind === "map") find(table.sets, kind, unquoted(words.next())).elements = [];
  else throw unsupported(`flush ${kind}`);
  words.end();
}

function readHook(words: Words, chain: Chain): void {
  if (words.take("type")) {
    const [type, , name] = [words.next(), words.expect("hook"), words.next() as HookName];
    // No route here depends on a mark, so a chain of the type `route` is as any other.
    const hooks = { filter: HOOKS, route: ["output"], nat: HOOKS.filter((it) => it !== "forward") };
    if (!Object.entries(hooks).some(([it, names]) => it === type && names.some((hook) => hook === name)))
      throw unsupported(`type ${type} hook ${name}`);
    words.expect("priority");
    let text = "";
    while (!words.isDone && words.peek() !== "policy") text += unquoted(words.next());
    const [, base = "filter", offset = "0"] = /^([a-z]+)?([-+]?\d+)?$/.exec(text || "?") ?? ["", "?"];
    const priority = (PRIORITIES.get(base) ?? Number.NaN) + Number(offset);
    if (Number.isNaN(priority)) throw unsupported(`priority ${text}`);
    chain.hook = {
      name,
      type: type === "nat" ? "nat" : "filter",
      priority,
      policy: chain.hook?.policy ?? "accept",
    };
  }
  if (words.take("policy")) {
    if (!chain.hook) throw new Refusal("only a chain with a hook has a policy.");
    chain.hook.policy = words.expect("accept", "drop") as "accept" | "drop";
  }
  words.end();
}

/** A rule must know whether a set changes, though the rule that changes it may come later. */
function markDynamicSets({ sets, unread }: Table): void {
  for (const { tokens } of [...unread.values()].flat()) {
    for (const [at, { text }] of tokens.entries()) {
      const set = text.startsWith("@") ? sets.get(text.slice(1)) : undefined;
      if (set && ["add", "update", "delete"].includes(tokens[at - 1]?.text ?? "")) set.isDynamic = true;
    }
  }
  for (const set of sets.values())
    set.isDynamic ||= set.elements.some(
      ({ tokens }) => !!set.timeoutMs || tokens.some((it) => it.text === "timeout"),
    );
}

export function parseNftables(text: string, machine: Machine): Chain[] {
  const reader = new Reader(machine);
  machine.report.attempt(1, () =>
    reader.eachStatement(new Words(tokenize(text)), (statement) => reader.readCommand(statement)),
  );
  return [...reader.tables.values()].flatMap((table) => {
    markDynamicSets(table);
    return [...table.unread].map(([chain, unread]) => {
      chain.rules = unread.flatMap(
        (words) =>
          machine.report.attempt(
            () => words.line,
            () => readRule(words, table),
          ) ?? [],
      );
      return chain;
    });
  });
}
