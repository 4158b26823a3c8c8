// A chain as decision diagrams. Each step reads one byte of the packet's key, and no path reads a byte twice, so
// the cost of a look-up is bounded by the key's length. A leaf lists the rules that match, up to the first that
// ends the chain.
//
// Rules that cross in many fields would make one diagram too large. Such a chain gets a diagram for each set of
// fields that its rules use, and a group that is still too large is halved.

import { UnikilnError } from "../../core/errors.ts";
import { compareBigInts } from "./ranges.ts";
import { canMatch, FIELD_ORDER, FIELDS, type Field, fieldsOf, maxOf, offsetOf, type Rule } from "./rules.ts";

export type Node = { id: number } & ({ rules: number[] } | { keyByte: number; steps: Step<number>[] });
/** Its node holds from `from` up to the next step's. */
type Step<T> = { from: T; node: Node };

const WIDE: Field[] = ["destinationPort", "sourcePort", "source", "destination"];
const NODE_WORK = 10;
const MAX_WORK = 60_000_000;

class TooLarge extends Error {}

function position(sorted: number[], value: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? 0) < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Builder {
  readonly #nodes = new Map<string, Node>();
  readonly #built = new Map<string, Node>();
  work = 0;

  /** `order` has the fields that some rule tests. `endsAt` has, for each rule that ends the chain, the last of its own. */
  constructor(
    private readonly order: Field[],
    private readonly rules: Rule[],
    private readonly endsAt: number[],
    private readonly budget: number,
  ) {}

  build(from: number, candidates: number[]): Node {
    const end = candidates.findIndex((id) => (this.endsAt[id] ?? 0) < from);
    const ids = end < 0 ? candidates : candidates.slice(0, end + 1);
    this.#spend(ids.length + 1);
    const depth = this.order.findIndex(
      (field, at) => at >= from && ids.some((id) => this.rules[id]?.match[field]),
    );
    const field = this.order[depth];
    if (!field) return this.#intern(`=${ids}`, (id) => ({ id, rules: [...ids] }));
    const key = `${depth}:${ids}`;
    const node =
      this.#built.get(key) ?? this.#byBytes(offsetOf(field), FIELDS[field], this.#sweep(depth, field, ids));
    this.#built.set(key, node);
    return node;
  }

  #sweep(depth: number, field: Field, ids: number[]): Step<bigint>[] {
    // A rule comes in at the start of each of its ranges, and goes out after the end.
    // The points are keyed by text. V8 hashes a bigint by its low 64 bits, which are the same for all IPv4 addresses.
    const toggles = new Map<string, { from: bigint; ids: number[] }>([["0", { from: 0n, ids: [] }]]);
    for (const id of ids) {
      for (const [low, high] of this.rules[id]?.match[field] ?? [[0n, maxOf(field)]]) {
        this.#spend(1);
        for (const from of [low, high + 1n]) {
          const key = from.toString(16);
          if (!toggles.get(key)?.ids.push(id)) toggles.set(key, { from, ids: [id] });
        }
      }
    }
    toggles.delete((maxOf(field) + 1n).toString(16));
    const [active, steps]: [number[], Step<bigint>[]] = [[], []];
    for (const { from, ids: toggled } of [...toggles.values()].sort((a, b) =>
      compareBigInts(a.from, b.from),
    )) {
      for (const id of toggled) {
        const at = position(active, id);
        if (active[at] === id) active.splice(at, 1);
        else active.splice(at, 0, id);
      }
      const node = this.build(depth + 1, active);
      if (steps.at(-1)?.node !== node) steps.push({ from, node });
    }
    return steps;
  }

  /** Splits a choice on `bytes` bytes into choices on one. */
  #byBytes(keyByte: number, bytes: number, wide: Step<bigint>[]): Node {
    let current = wide[0]?.node as Node;
    if (wide.length === 1) return current;
    const shift = BigInt(8 * (bytes - 1));
    const groups = new Map<number, Step<bigint>[]>();
    for (const { from, node } of wide) {
      const [byte, rest] = [Number(from >> shift), BigInt.asUintN(Number(shift), from)];
      if (!groups.has(byte)) groups.set(byte, rest === 0n ? [] : [{ from: 0n, node: current }]);
      groups.get(byte)?.push({ from: rest, node });
      current = node;
    }
    const steps: Step<number>[] = [];
    const step = (from: number, node: Node): void => {
      if (from < 256 && steps.at(-1)?.node !== node) steps.push({ from, node });
    };
    for (const [byte, group] of groups) {
      step(byte, this.#byBytes(keyByte + 1, bytes - 1, group));
      if (!groups.has(byte + 1)) step(byte + 1, group.at(-1)?.node as Node);
    }
    const key = `${keyByte}:${steps.map(({ from, node }) => `${from}>${node.id}`)}`;
    return this.#intern(key, (id) => ({ id, keyByte, steps }));
  }

  #intern(key: string, make: (id: number) => Node): Node {
    const node = this.#nodes.get(key) ?? make(this.#nodes.size);
    if (node.id === this.#nodes.size) this.#spend(NODE_WORK + ("steps" in node ? node.steps.length : 0));
    this.#nodes.set(key, node);
    return node;
  }

  #spend(work: number): void {
    this.work += work;
    if (this.work > this.budget) throw new TooLarge();
  }
}

/**
 * `isLast` says whether nothing follows a rule once it has matched. `spent` is the work done for the whole ruleset,
 * which is bounded since rules may be anyone's upload.
 */
export function diagramsOf(rules: Rule[], isLast: (rule: Rule) => boolean, spent: { work: number }): Node[] {
  const tested = new Set(rules.flatMap(({ match }) => fieldsOf(match)));
  const order = FIELD_ORDER.filter((field) => tested.has(field));
  const endsAt = rules.map((rule) =>
    isLast(rule) ? order.findLastIndex((field) => rule.match[field]) : order.length,
  );
  const weight = (id: number): number =>
    order.reduce((sum, field) => sum + (rules[id]?.match[field]?.length ?? 0) * (2 + FIELDS[field]), 0);
  const attempt = (ids: number[]): Node[] => {
    if (ids.length === 0) return [];
    const budget = ids.length === 1 ? MAX_WORK : ids.reduce((sum, id) => sum + 16 * weight(id), 100_000);
    const builder = new Builder(order, rules, endsAt, Math.min(budget, MAX_WORK - spent.work));
    try {
      return [builder.build(0, ids)];
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    } finally {
      spent.work += builder.work;
    }
    if (spent.work > MAX_WORK) {
      throw new UnikilnError(
        "too_large",
        "The rules are too many or too tangled to compile. Gather them in sets.",
      );
    }
    const shapes = new Map<string, number[]>();
    for (const id of ids) {
      const shape = WIDE.filter((field) => rules[id]?.match[field]).join();
      if (!shapes.get(shape)?.push(id)) shapes.set(shape, [id]);
    }
    const half = ids.length >> 1;
    return (shapes.size > 1 ? [...shapes.values()] : [ids.slice(0, half), ids.slice(half)]).flatMap(attempt);
  };
  return attempt(rules.flatMap((rule, id) => (canMatch(rule) ? id : [])));
}
