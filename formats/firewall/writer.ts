// Writes chains, with their diagrams, rules and steps. kernel/firewall/src/rules/program.rs gives the layout.

import { diagramsOf, type Node } from "./diagram.ts";
import { fieldsUsed } from "./hooks.ts";
import {
  type Action,
  type Chain,
  canMatch,
  FIELDS,
  type Field,
  type Meter,
  type MeterKey,
  offsetOf,
  type Rate,
  type Rule,
  type Step,
  type Translation,
  withCases,
} from "./rules.ts";
import { type WordList, wideWords } from "./words.ts";

export const ACTIONS: Action["kind"][] = [
  ...([
    "continue",
    "accept",
    "drop",
    "return",
    "jump",
    "goto",
    "reject",
    "reset",
    "select",
    "translate",
  ] as const),
];
const STEPS: Step["kind"][] = [
  "count",
  "bits",
  "limit",
  "log",
  "mark",
  "clamp",
  "notrack",
  "hopLimit",
  "dscp",
  "meter",
  "recent",
];
const MAX_PREFIX_LENGTH = 127;

function numbered<T>(numbers: Map<T, number>, item: T): number {
  if (!numbers.has(item)) numbers.set(item, numbers.size);
  return numbers.get(item) ?? 0;
}

function halves(value: number): number[] {
  return wideWords(BigInt(Math.round(value))).slice(2);
}

function changedBy(step: Step): Field[] {
  if (step.kind === "mark") return [step.to];
  const changes: Partial<Record<Step["kind"], Field>> = {
    clamp: "mss",
    notrack: "state",
    hopLimit: "hopLimit",
    dscp: "dscp",
  };
  const field = changes[step.kind];
  return field ? [field] : [];
}

export class Writer {
  /** Each counted line, bucket and meter, with its number. */
  readonly counters = new Map<number, number>();
  readonly buckets = new Map<Rate, number>();
  readonly meters = new Map<Meter, number>();
  readonly fields = new Set<Field>();
  /** The most diagrams that any chain needed. */
  diagramCount = 0;
  readonly #chains = new Map<Chain, { at: number; changes: Set<Field> }>();
  readonly #written = new Map<Action | Step | Step[], number>();
  readonly #spent = { work: 0 };

  constructor(private readonly out: WordList) {}

  /** Jumps must form no loop. `changes` has the fields that may differ after the chain has run. */
  chain(chain: Chain): { at: number; changes: Set<Field> } {
    let known = this.#chains.get(chain);
    if (known) return known;
    const rules = chain.rules.filter(canMatch);
    const changes = new Set(
      withCases(rules).flatMap(({ steps, action }) => [
        ...steps.flatMap(changedBy),
        ...("chain" in action ? this.chain(action.chain).changes : []),
      ]),
    );
    // A rule that the packet has passed may match it once it has changed, and must not hide those that follow.
    const isLast = ({ match, steps, action }: Rule): boolean =>
      !["continue", "jump", "select"].includes(action.kind) &&
      steps.every(({ kind }) => kind === "count" || kind === "log") &&
      ![...changes].some((field) => match[field]);
    known = { at: this.#rules(rules, isLast), changes };
    this.#chains.set(chain, known);
    return known;
  }

  #rules(rules: Rule[], isLast: (rule: Rule) => boolean): number {
    const bodies = rules.map((rule) => this.#rule(rule));
    const positions = bodies.map((words) => this.out.add(words));
    const written = new Map<Node, number>();
    const roots = diagramsOf(rules, isLast, this.#spent).map((root) => [
      this.#node(root, positions, written),
    ]);
    this.diagramCount = Math.max(this.diagramCount, roots.length);
    return this.out.list(roots);
  }

  #rule(rule: Rule): number[] {
    const { action, steps, line } = rule;
    for (const field of fieldsUsed(rule)) this.fields.add(field);
    // Most rules have no step but a counter, which therefore has a word of its own.
    const counts = steps.at(-1)?.kind === "count";
    const others = counts ? steps.slice(0, -1) : steps;
    const list = (): number =>
      this.out.list(others.map((step) => [this.#once(step, () => this.#step(step, line))]));
    return [
      ACTIONS.indexOf(action.kind),
      this.#argument(action),
      counts ? numbered(this.counters, line) + 1 : 0,
      others.length > 0 ? this.#once(steps, list) : 0,
    ];
  }

  /** The cases of a selection share what follows them. */
  #once(part: Action | Step | Step[], write: () => number): number {
    const at = this.#written.get(part) ?? write();
    this.#written.set(part, at);
    return at;
  }

  #argument(action: Action): number {
    if ("chain" in action) return this.chain(action.chain).at;
    if (action.kind === "reject") return action.codes[0] | (action.codes[1] << 8);
    if (action.kind === "select") return this.#once(action, () => this.#rules(action.cases, () => true));
    return action.kind === "translate" ? this.#once(action, () => this.#translation(action)) : 0;
  }

  #translation({ type, addresses, ports, isRandom, isPersistent, keepsHost }: Translation): number {
    const flags = [
      addresses,
      ports,
      isRandom,
      isPersistent,
      keepsHost,
      type === "masquerade",
      type === "redirect",
    ];
    return this.out.add([
      flags.reduce<number>((bits, flag, at) => bits | (Number(!!flag) << at), 0),
      ...(ports ?? [0n, 0n]).map(Number),
      ...(addresses ?? [0n, 0n]).flatMap(wideWords),
    ]);
  }

  #step(step: Step, line: number): number {
    return this.out.add([STEPS.indexOf(step.kind), ...this.#operands(step, line)]);
  }

  #operands(step: Step, line: number): number[] {
    switch (step.kind) {
      case "count":
        return [numbered(this.counters, line) + 1];
      case "bits":
        return [offsetOf(step.field), step.mask, step.value, Number(step.negated)];
      case "limit":
        return [numbered(this.buckets, step.rate), this.#rate(step.rate)];
      case "log":
        return [this.out.text(step.prefix.slice(0, MAX_PREFIX_LENGTH))];
      case "mark":
        return [Number(step.to === "flowMark"), offsetOf(step.from), step.keep, step.take, step.value];
      case "clamp":
        return [step.mss];
      case "notrack":
        return [];
      case "hopLimit":
        return [["set", "add", "subtract"].indexOf(step.change), step.value];
      case "dscp":
        return [step.value];
      case "meter":
        return [
          numbered(this.meters, step.meter),
          this.#key(step.key),
          ["has", "lacks", "add", "update", "require", "delete"].indexOf(step.use),
          step.timeoutMs,
          step.rate ? this.#rate(step.rate) : 0,
          step.connections ? 1 + Number(step.connections.isOver) : 0,
          step.connections?.most ?? 0,
        ];
      case "recent":
        return [
          numbered(this.meters, step.meter),
          this.#key(step.key),
          ["set", "rcheck", "update", "remove"].indexOf(step.use),
          step.seconds,
          step.hits,
          Number(step.negated),
          Number(step.needsSameTtl),
        ];
    }
  }

  /** A byte's cost is in 65,536ths of a nanosecond. */
  #rate({ cost, capacity, countsBytes, isOver }: Rate): number {
    const flags = [countsBytes, isOver].map(Number);
    return this.out.add([...halves(countsBytes ? cost * 65536 : cost), ...halves(capacity), ...flags]);
  }

  #key(key: MeterKey): number {
    return this.out.list(key.map(({ field, bits }) => [offsetOf(field), FIELDS[field], bits]));
  }

  #node(node: Node, rules: number[], written: Map<Node, number>): number {
    let reference = written.get(node);
    if (reference !== undefined) return reference;
    if ("rules" in node) {
      reference = 2 * this.out.list(node.rules.map((id) => [rules[id] ?? 0])) + 1;
    } else {
      const children = node.steps.map((step) => this.#node(step.node, rules, written));
      // Each word has 16 bytes' bits, under the number of steps before them.
      const index = Array.from({ length: 16 }, (_, word) =>
        node.steps.reduce(
          (sum, { from }) => sum + (from >> 4 < word ? 1 << 16 : from >> 4 === word ? 1 << (from & 15) : 0),
          0,
        ),
      );
      reference = 2 * this.out.add([node.keyByte, ...index, ...children]);
    }
    written.set(node, reference);
    return reference;
  }
}
