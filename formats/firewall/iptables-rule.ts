// One rule of iptables. Its addresses, interfaces and protocol are tested first, and then its matches in order.

import { Draft } from "./draft.ts";
import { MATCHES } from "./iptables-matches.ts";
import { type Extension, Options, type Section } from "./iptables-options.ts";
import { TARGETS } from "./iptables-targets.ts";
import { parseInterface } from "./machine.ts";
import { Words } from "./nft-tokens.ts";
import { only, union } from "./ranges.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import { narrow, type Rule } from "./rules.ts";
import { PROTOCOLS, parseAddresses, parseNumber } from "./values.ts";

interface Loaded {
  extension: Extension;
  options: Options;
}

/** The options that every rule may have, by their long names. */
const COMMON = new Map(
  Object.entries({
    source: "-s",
    src: "-s",
    destination: "-d",
    dst: "-d",
    protocol: "-p",
    "in-interface": "-i",
    "out-interface": "-o",
    match: "-m",
    jump: "-j",
    goto: "-g",
    fragment: "-f",
    "set-counters": "-c",
  }),
);
/** The match that `-p` brings with it. */
const PROTOCOL_MATCHES = new Map([
  [1, "icmp"],
  [6, "tcp"],
  [17, "udp"],
  [33, "dccp"],
  [58, "icmp6"],
  [132, "sctp"],
  [136, "udplite"],
]);
const NEED_PROTOCOL = [...PROTOCOL_MATCHES.values(), "icmpv6", "multiport"];

/** The form of the option that `name` is, or else is the start of. */
function formOf({ options }: Extension, name: string, mayBeCut: boolean): string | undefined {
  const fits = (spelling: string): boolean => (mayBeCut ? spelling.startsWith(name) : spelling === name);
  return options.split(/\s+/).find((form) => form.match(/[\w-]+/g)?.some(fits));
}

class RuleReader {
  readonly draft: Draft;
  readonly #matches: Loaded[] = [];
  #target: Loaded | undefined;
  #protocol: number | undefined;

  constructor(
    private readonly words: Words,
    line: number,
    private readonly section: Section,
  ) {
    this.draft = new Draft(line);
  }

  read(): Rule {
    const { words, draft, section } = this;
    while (!words.isDone) {
      const [not, given] = [words.take("!") !== undefined, words.next()];
      const common = /^-[a-z46]$/.test(given) ? given : COMMON.get(given.replace(/^--/, ""));
      if (common && given.startsWith("-")) this.#readCommon(common, not);
      else if (given.startsWith("--")) this.#readLong(given.slice(2), not);
      else throw new Refusal(`${quoted(given)} is not expected here.`);
    }
    const needy = NEED_PROTOCOL.find((name) =>
      this.#matches.some((it) => it.extension === MATCHES.get(name)),
    );
    if (needy && this.#protocol === undefined)
      throw new Refusal(`-m ${needy} needs a protocol, named with -p.`);
    for (const { extension, options } of this.#matches) extension.apply(options, draft, section);
    draft.step({ kind: "count" });
    this.#target?.extension.apply(this.#target.options, draft, section);
    return draft.finish();
  }

  #readCommon(option: string, not: boolean): void {
    const { words, draft, section } = this;
    if (not && !"-s -d -p -i -o -f".includes(option)) throw unsupported(`! ${option}`);
    if (option === "-f") {
      narrow(draft.first, "hasTransport", 0, not);
      return;
    }
    if (option === "-4" || option === "-6") {
      if (option !== `-${section.family}`)
        throw new Refusal(`this table is for IPv${section.family}. Give each family a table of its own.`);
      return;
    }
    const value = words.next();
    if (option === "-s" || option === "-d") {
      const ranges = union(value.split(",").map((it) => parseAddresses(it, section.family)));
      narrow(draft.first, option === "-s" ? "source" : "destination", ranges, not);
    } else if (option === "-i" || option === "-o") {
      const ranges = parseInterface(value, "+", section.machine, draft.line);
      // A packet with no such interface has the empty name.
      narrow(draft.first, option === "-i" ? "input" : "output", value === "+" ? [[0n, 255n]] : ranges, not);
    } else if (option === "-p") {
      const protocol = /^all$/i.test(value) ? 0 : parseNumber(value, PROTOCOLS, 255);
      narrow(draft.first, "protocol", protocol === 0 ? [[0n, 255n]] : only(protocol), not);
      if (!not && protocol !== 0) this.#protocol = protocol;
    } else if (option === "-m") {
      this.#load(value);
    } else if (option === "-j" || option === "-g") {
      this.#aim(value, option === "-j" ? "jump" : "goto");
    } else if (option === "-c") {
      words.next();
    } else {
      throw unsupported(option);
    }
  }

  #load(name: string): Loaded {
    const extension = MATCHES.get(name);
    if (!extension) throw unsupported(`-m ${name}`);
    const loaded = { extension, options: new Options() };
    this.#matches.push(loaded);
    return loaded;
  }

  #aim(name: string, kind: "jump" | "goto"): void {
    if (this.#target) throw new Refusal("the rule has two targets.");
    const chain = this.section.chains.get(name);
    const extension: Extension | undefined =
      chain && !chain.hook
        ? { options: "", apply: (_, draft) => draft.end({ kind, chain }) }
        : TARGETS.get(kind === "jump" ? name : "");
    if (!extension && /[a-z]/.test(name)) throw new Refusal(`there is no chain ${quoted(name)}.`);
    if (!extension) throw unsupported(`-j ${name}`);
    this.#target = { extension, options: new Options() };
  }

  /** An option belongs to the latest extension that has it. As getopt allows, its name may be cut short. */
  #readLong(name: string, not: boolean): void {
    const implied = PROTOCOL_MATCHES.get(this.#protocol ?? -1) ?? "";
    const loaded = [...(this.#target ? [this.#target] : []), ...this.#matches.toReversed()];
    for (const mayBeCut of [false, true]) {
      const common = [...COMMON].find(([long]) => mayBeCut && long.startsWith(name));
      if (common) {
        this.#readCommon(common[1], not);
        return;
      }
      const owner = loaded.find(({ extension }) => formOf(extension, name, mayBeCut));
      if (owner) {
        this.#readOption(owner, formOf(owner.extension, name, mayBeCut) ?? "", not);
        return;
      }
    }
    const extension = MATCHES.get(implied);
    const form = extension && (formOf(extension, name, false) ?? formOf(extension, name, true));
    if (form) {
      this.#readOption(this.#load(implied), form, not);
      return;
    }
    if (!implied && NEED_PROTOCOL.some((it) => formOf(MATCHES.get(it) as Extension, name, false)))
      throw new Refusal(`--${name} needs a protocol, named with -p before it.`);
    throw unsupported(`--${name}`);
  }

  #readOption({ options }: Loaded, form: string, not: boolean): void {
    const name = /[\w-]+/.exec(form)?.[0] ?? "";
    if (not && !form.startsWith("!")) throw unsupported(`! --${name}`);
    const values = (form.match(/=/g) ?? []).map(() => this.words.next());
    options.all.push({ name, value: values.join(" "), not });
  }
}

export function readRule(words: Words, line: number, section: Section): Rule {
  return new RuleReader(words, line, section).read();
}

/** With quotes taken off, `--name=value` as two words, and no comment at the end. */
export function wordsOf(text: string, line: number): Words {
  const written = text.match(/"(\\.|[^"\\])*"|'[^']*'(?!\S)|--[\w-]+=|#.*|\S+/g) ?? [];
  const plain = (word: string): string =>
    /^(["']).*\1$/.test(word)
      ? word.slice(1, -1).replace(/\\(.)/g, "$1")
      : word.replace(/^(--[\w-]+)=$/, "$1");
  return new Words(
    written.filter((word) => !word.startsWith("#")).map((word) => ({ text: plain(word), line })),
  );
}
