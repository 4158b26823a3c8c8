// A table of iptables, and the commands that change it.

import type { Section } from "./iptables-options.ts";
import { readRule } from "./iptables-rule.ts";
import { Words } from "./nft-tokens.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import { type Chain, type HookName, withCases } from "./rules.ts";

const everywhere = (priority: number, ...hooks: HookName[]): [HookName, number][] =>
  hooks.map((hook) => [hook, priority]);

/** Each table's chains, with their priorities. */
export const TABLES = new Map<string, [HookName, number][]>([
  ["raw", everywhere(-300, "prerouting", "output")],
  ["mangle", everywhere(-150, "prerouting", "input", "forward", "output", "postrouting")],
  ["nat", [...everywhere(-100, "prerouting", "output"), ...everywhere(100, "input", "postrouting")]],
  ["filter", everywhere(0, "input", "forward", "output")],
  ["security", everywhere(50, "input", "forward", "output")],
]);

const COMMANDS = new Map(
  Object.entries({
    "--append": "-A",
    "--insert": "-I",
    "--replace": "-R",
    "--delete": "-D",
    "--flush": "-F",
    "--zero": "-Z",
    "--new-chain": "-N",
    "--new": "-N",
    "--delete-chain": "-X",
    "--rename-chain": "-E",
    "--policy": "-P",
  }),
);

export function isCommand(word: string): boolean {
  return COMMANDS.has(word) || [...COMMANDS.values()].includes(word);
}

export class Table {
  readonly section: Section;
  /** Each rule as it was written, which is how `-D` names one. */
  readonly #texts = new Map<object, string>();

  constructor(name: string, line: number, shared: Omit<Section, "chains">) {
    const hooks = TABLES.get(name);
    if (!hooks) throw unsupported(`the table ${name}`);
    const chains = hooks.map(
      ([hook, priority]): Chain => ({
        name: hook.toUpperCase(),
        line,
        families: [shared.family],
        rules: [],
        hook: { name: hook, type: name === "nat" ? "nat" : "filter", priority, policy: "accept" },
      }),
    );
    this.section = { ...shared, chains: new Map(chains.map((chain) => [chain.name, chain])) };
  }

  /** A command, or a line of iptables-save that declares a chain. */
  read(given: Words): void {
    if (/^\[\d+:\d+\]$/.test(given.peek())) given.next();
    if (given.peek().startsWith(":")) {
      this.#declare(given.next().slice(1), given);
      return;
    }
    // The command need not come first.
    const tokens = given.tokens.filter(({ text }, at) => at > 0 || !text.startsWith("["));
    const at = tokens.findIndex(({ text }) => isCommand(text));
    if (at < 0) throw unsupported(given.next());
    const end = tokens.findIndex(({ text }, index) => index > at && /^[-!]/.test(text));
    const [command, rule] = [
      tokens.slice(at, end < 0 ? undefined : end),
      tokens.toSpliced(at, (end < 0 ? tokens.length : end) - at),
    ];
    const words = new Words(command);
    const verb = words.next();
    if (/^-[AIRD]$/.test(COMMANDS.get(verb) ?? verb))
      this.#changeRules(COMMANDS.get(verb) ?? verb, words, rule);
    else if (rule[0]) throw new Refusal(`${quoted(rule[0].text)} is not expected here.`);
    else this.#changeChains(COMMANDS.get(verb) ?? verb, words);
    words.end();
  }

  #chain(name: string): Chain {
    const chain = this.section.chains.get(name);
    if (!chain) throw new Refusal(`there is no chain ${quoted(name)}.`);
    return chain;
  }

  #declare(name: string, words: Words): void {
    const chain = this.section.chains.get(name);
    if (chain?.hook && words.peek() !== "-") this.#setPolicy(chain, words);
    else if (!chain && words.expect("-")) this.#create(name, words.line);
  }

  #create(name: string, line: number): void {
    if (this.section.chains.has(name)) throw new Refusal(`there is a chain ${quoted(name)} already.`);
    this.section.chains.set(name, { name, line, families: [this.section.family], rules: [] });
  }

  #setPolicy(chain: Chain, words: Words): void {
    if (!chain.hook) throw new Refusal("only a built-in chain has a policy.");
    chain.hook.policy = words.expect("ACCEPT", "DROP") === "DROP" ? "drop" : "accept";
    chain.line = words.line;
  }

  #changeRules(verb: string, words: Words, tokens: Words["tokens"]): void {
    const { rules } = this.#chain(words.next());
    const text = tokens.map((token) => token.text).join(" ");
    const number = verb === "-A" || words.isDone ? undefined : Number(words.next());
    const absent = { "-A": rules.length, "-I": 0 }[verb] ?? -1;
    const written = verb === "-D" ? rules.findIndex((rule) => this.#texts.get(rule) === text) : absent;
    const at = number === undefined ? written : number - 1;
    const removes = verb === "-R" || verb === "-D";
    if (!Number.isInteger(at) || at < 0 || at > rules.length - Number(removes))
      throw new Refusal("the chain has no such rule.");
    if (verb === "-D") return void rules.splice(at, 1);
    const rule = readRule(new Words(tokens), words.line, this.section);
    this.#texts.set(rule, text);
    rules.splice(at, Number(removes), rule);
  }

  #changeChains(verb: string, words: Words): void {
    const { chains } = this.section;
    if (verb === "-N") {
      this.#create(words.next(), words.line);
      return;
    }
    if (verb === "-P") {
      this.#setPolicy(this.#chain(words.next()), words);
      return;
    }
    if (verb === "-E") {
      const chain = this.#chain(words.next());
      chains.delete(chain.name);
      chain.name = words.next();
      return void chains.set(chain.name, chain);
    }
    const chosen = words.isDone ? [...chains.values()] : [this.#chain(words.next())];
    if (verb === "-F") for (const chain of chosen) chain.rules = [];
    if (verb !== "-X") return;
    const all = withCases([...chains.values()].flatMap(({ rules }) => rules));
    const targets = new Set(all.map(({ action }) => "chain" in action && action.chain));
    for (const chain of chosen.filter(({ hook }) => !hook)) {
      if (chain.rules.length > 0 || targets.has(chain))
        throw new Refusal(`the chain ${quoted(chain.name)} is in use.`);
      chains.delete(chain.name);
    }
  }
}
