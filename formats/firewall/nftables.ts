// An nftables file: what `nft list ruleset` prints, and the `add` commands that people write.

import type { Family } from "../../core/router/address.ts";
import { readRule, type Scope } from "./nft-rule.ts";
import { type Token, tokenize, unquoted, Words } from "./nft-tokens.ts";
import { atLine, type Chain, HOOKS, type HookName, quoted, Refusal, unsupported } from "./rules.ts";

interface Table extends Scope {
  families: Family[];
  /** Rules are read last, since they may name a chain or set that comes later. */
  unread: Map<Chain, Words[]>;
}

const TABLE_FAMILIES = new Map<string, Family[]>([
  ["ip", [4]],
  ["ip6", [6]],
  ["inet", [4, 6]],
]);
const PRIORITIES = new Map(Object.entries({ raw: -300, mangle: -150, filter: 0, security: 50 }));
const SET_TYPES = [
  "ipv4_addr",
  "ipv6_addr",
  "inet_service",
  "inet_proto",
  "ifname",
  "icmp_type",
  "icmpv6_type",
];
/** Linux tracks a connection at this priority, so a chain before it sees no state. */
const TRACKING_PRIORITY = -200;

function eachStatement(words: Words, read: (statement: Words) => void): void {
  for (const statement of words.split("\n", ";")) {
    atLine(
      () => statement.line,
      () => read(statement),
    );
  }
}

function find<T>(all: Map<string, T>, kind: string, name: string): T {
  const found = all.get(name);
  if (!found) throw new Refusal(`there is no ${kind} ${quoted(name)}.`);
  return found;
}

class Reader {
  readonly tables = new Map<string, Table>();
  readonly #variables = new Map<string, Token[]>();
  constructor(private readonly interfaces: string[]) {}

  readTop(words: Words): void {
    if (this.#readDefinition(words)) return;
    if (words.take("flush")) {
      words.expect("ruleset");
      words.end();
      this.tables.clear();
      return;
    }
    const verb = words.take("add", "create", "insert", "delete", "destroy");
    const kind = words.next();
    const isRemoval = verb === "delete" || verb === "destroy";
    if (!["table", "chain", "set", "rule", "element"].includes(kind) || (isRemoval && kind !== "table")) {
      throw unsupported(`${verb ?? ""} ${kind}`.trim());
    }
    const family = words.take("ip", "ip6", "inet", "arp", "bridge", "netdev") ?? "ip";
    const [families, key] = [TABLE_FAMILIES.get(family), `${family} ${words.next()}`];
    if (!families) throw unsupported(`table ${family}`);
    if (isRemoval) return void this.tables.delete(key);
    if (kind === "table" && !this.tables.has(key)) {
      const { interfaces } = this;
      this.tables.set(key, { families, interfaces, chains: new Map(), sets: new Map(), unread: new Map() });
    }
    const table = find(this.tables, "table", key);
    if (kind === "table") {
      this.#readBlock(words, (statement) => this.#readMember(statement.next(), statement, table));
    } else if (kind === "rule") {
      const rules = table.unread.get(find(table.chains, "chain", unquoted(words.next())));
      rules?.[verb === "insert" ? "unshift" : "push"](words.expand(this.#variables));
    } else if (kind === "element") {
      this.#readElements(words.next(), words, table);
    } else {
      this.#readMember(kind, words, table);
    }
  }

  #readDefinition(words: Words): boolean {
    if (!words.take("define", "redefine")) return false;
    const name = words.next();
    words.expect("=");
    this.#variables.set(name, words.expand(this.#variables).tokens);
    return true;
  }

  #readBlock(words: Words, read: (statement: Words) => void): void {
    if (words.take("{")) {
      eachStatement(words.block(), (statement) => {
        if (!this.#readDefinition(statement) && !statement.take("comment")) read(statement);
      });
    }
    words.end();
  }

  #readMember(kind: string, words: Words, table: Table): void {
    if (kind !== "chain" && kind !== "set") throw unsupported(kind);
    const name = unquoted(words.next());
    if (kind === "set") {
      if (!table.sets.has(name)) table.sets.set(name, { elements: [], parsed: new Map() });
      this.#readBlock(words, (statement) => this.#readSetProperty(name, statement, table));
      return;
    }
    const chain = table.chains.get(name) ?? { name, line: words.line, rules: [] };
    const unread = table.unread.get(chain) ?? [];
    table.chains.set(name, chain);
    table.unread.set(chain, unread);
    this.#readBlock(words, (statement) => {
      const expanded = statement.expand(this.#variables);
      if (!["type", "policy"].includes(expanded.peek())) unread.push(expanded);
      else
        atLine(
          () => expanded.line,
          () => readHook(expanded, chain, table),
        );
    });
  }

  #readSetProperty(name: string, words: Words, table: Table): void {
    const property = words.next();
    if (property === "elements") {
      words.expect("=");
      this.#readElements(name, words, table);
      return;
    }
    if (property === "type") words.expect(...SET_TYPES);
    else if (property === "flags")
      do words.expect("interval", "constant");
      while (words.take(","));
    else if (property === "size" || property === "policy") words.next();
    else if (property === "typeof") for (let left = 2; left > 0 && !words.isDone; left--) words.next();
    else if (property !== "auto-merge") throw unsupported(property);
    words.end();
  }

  #readElements(name: string, words: Words, table: Table): void {
    const [set, list] = [find(table.sets, "set", name), words.expand(this.#variables)];
    list.expect("{");
    for (const element of list.block().split(",")) set.elements.push(element);
    list.end();
  }
}

function readHook(words: Words, chain: Chain, { families }: Table): void {
  if (words.take("type")) {
    const [type, , name] = [words.next(), words.expect("hook"), words.next() as HookName];
    if (type !== "filter" || !HOOKS.includes(name)) throw unsupported(`type ${type} hook ${name}`);
    words.expect("priority");
    let text = "";
    while (!words.isDone && words.peek() !== "policy") text += words.next();
    const [, base = "filter", offset = "0"] = /^([a-z]+)?([-+]?\d+)?$/.exec(text || "?") ?? ["", "?"];
    const priority = (PRIORITIES.get(base) ?? Number.NaN) + Number(offset);
    if (!(priority > TRACKING_PRIORITY)) throw unsupported(`priority ${text}`);
    chain.hook = { name, priority, policy: "accept", families };
  }
  if (words.take("policy")) {
    if (!chain.hook) throw new Refusal("only a chain with a hook has a policy.");
    chain.hook.policy = words.expect("accept", "drop") as "accept" | "drop";
  }
  words.end();
}

export function parseNftables(text: string, interfaces: string[]): Chain[] {
  const reader = new Reader(interfaces);
  eachStatement(new Words(tokenize(text)), (statement) => reader.readTop(statement));
  return [...reader.tables.values()].flatMap((table) =>
    [...table.unread].map(([chain, unread]) => {
      chain.rules = unread.flatMap((words) =>
        atLine(
          () => words.line,
          () => readRule(words, table),
        ),
      );
      return chain;
    }),
  );
}
