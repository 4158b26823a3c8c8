// Rules and routes as the 32-bit words that kernel/firewall/src/program.rs reads. That file gives the layout.

import type { Family, Prefix } from "../../core/router/address.ts";
import { prefixOf, routeTable, type Topology } from "../../core/router/topology.ts";
import { diagramsOf, type Node } from "./diagram.ts";
import { isIptables, parseIptables } from "./iptables.ts";
import { parseNftables } from "./nftables.ts";
import { type Action, type Chain, HOOKS, refusedAt } from "./rules.ts";

export interface CompiledRules {
  /** Base64, for the manifest. */
  program: string;
  ruleCount: number;
  /** The most diagrams that any chain needed. */
  diagramCount: number;
  /** Those that have a chain on some hook. */
  families: Family[];
}

const ACTIONS: Action["kind"][] = ["continue", "accept", "drop", "return", "jump", "goto", "reject", "reset"];
const HEADER_WORDS = 7;
/** As in nftables. */
const MAX_DEPTH = 16;

/** In the kernel's form, where IPv4 is mapped into IPv6. */
function prefixWords({ family, value, bits }: Prefix): number[] {
  const mapped = family === 4 ? (0xffffn << 32n) | (value >> 96n) : value;
  const words = [96n, 64n, 32n, 0n].map((shift) => Number(BigInt.asUintN(32, mapped >> shift)));
  return [...words, family === 4 ? 96 + bits : bits];
}

class Writer {
  readonly words: number[] = Array(HEADER_WORDS).fill(0);
  /** Each counted line, with its counter's number. */
  readonly counters = new Map<number, number>();
  readonly #chains = new Map<Chain, { at: number; height: number }>();
  readonly #spent = { work: 0 };
  diagramCount = 0;

  add(words: number[]): number {
    const at = this.words.length;
    for (const word of words) this.words.push(word);
    return at;
  }

  list(items: number[][]): number {
    return this.add([items.length, ...items.flat()]);
  }

  /** `line` is that of the jump, and `depth` how many jumps lead here. */
  chain(chain: Chain, line: number, depth = 0): { at: number; height: number } {
    const known = this.#chains.get(chain);
    if (depth + (known?.height ?? 0) >= MAX_DEPTH) {
      throw refusedAt(line, `jumps from here form a loop, or go over ${MAX_DEPTH} chains deep.`);
    }
    if (known) return known;
    const targets = chain.rules.map(({ action, line }) =>
      "chain" in action ? this.chain(action.chain, line, depth + 1) : undefined,
    );
    const rules = chain.rules.map(({ action, line, counts }, index) => {
      if (counts && !this.counters.has(line)) this.counters.set(line, this.counters.size + 1);
      const argument =
        "codes" in action ? action.codes[0] | (action.codes[1] << 8) : (targets[index]?.at ?? 0);
      return this.add([ACTIONS.indexOf(action.kind), argument, counts ? (this.counters.get(line) ?? 0) : 0]);
    });
    const written = new Map<Node, number>();
    const roots = diagramsOf(chain.rules, this.#spent).map((root) => [this.#node(root, rules, written)]);
    this.diagramCount = Math.max(this.diagramCount, roots.length);
    const height = targets.reduce((most, target) => Math.max(most, (target?.height ?? -1) + 1), 0);
    this.#chains.set(chain, { at: this.list(roots), height });
    return this.chain(chain, line, depth);
  }

  #node(node: Node, rules: number[], written: Map<Node, number>): number {
    let reference = written.get(node);
    if (reference !== undefined) return reference;
    if ("rules" in node) {
      reference = 2 * this.list(node.rules.map((id) => [rules[id] ?? 0])) + 1;
    } else {
      const children = node.steps.map((step) => this.#node(step.node, rules, written));
      // Each word has 16 bytes' bits, under the number of steps before them.
      const index = Array.from({ length: 16 }, (_, word) =>
        node.steps.reduce(
          (sum, { from }) => sum + (from >> 4 < word ? 1 << 16 : from >> 4 === word ? 1 << (from & 15) : 0),
          0,
        ),
      );
      reference = 2 * this.add([node.keyByte, ...index, ...children]);
    }
    written.set(node, reference);
    return reference;
  }

  topology(topology: Topology | undefined): number[] {
    const interfaces = (topology?.interfaces ?? []).map(({ addresses, mac, mtu = 1500 }) => {
      const hex = mac?.replaceAll(":", "") ?? "000000000000";
      const halves = [hex.slice(0, 6), hex.slice(6)].map((half) => Number.parseInt(half, 16));
      return [...halves, mtu, this.list(addresses.map((it) => prefixWords(prefixOf(it))))];
    });
    const routes = (topology ? routeTable(topology) : []).map(({ to, port, via }) => [
      ...prefixWords(to),
      ...(via ? prefixWords(via) : Array(5).fill(0)),
      port,
    ]);
    return [this.list(interfaces), this.list(routes)];
  }

  base64(): string {
    const view = new DataView(new ArrayBuffer(4 * this.words.length));
    for (const [at, word] of this.words.entries()) view.setUint32(4 * at, word, true);
    const bytes = new Uint8Array(view.buffer);
    let text = "";
    for (let at = 0; at < bytes.length; at += 4096)
      text += String.fromCharCode(...bytes.subarray(at, at + 4096));
    return btoa(text);
  }
}

/** Without a topology, the rules guard a program's one interface, `eth0`. Throws with the line of what it refuses. */
export function compileRules(source: string, topology?: Topology): CompiledRules {
  const text = source.replace(/^\uFEFF/, "");
  const names = topology?.interfaces.map(({ name }) => name) ?? ["eth0"];
  const chains = (isIptables(text) ? parseIptables : parseNftables)(text, names);
  const writer = new Writer();
  const hooks = HOOKS.map((name) => {
    // Of two chains with one priority, Linux runs the later first.
    const bases = chains
      .toReversed()
      .flatMap((chain) => (chain.hook?.name === name ? [{ chain, ...chain.hook }] : []));
    const active = bases.filter(({ chain, policy }) => chain.rules.length > 0 || policy === "drop");
    const [first] = active;
    if (first && !topology && name === "output") {
      throw refusedAt(
        first.chain.rules[0]?.line ?? first.chain.line,
        "a program's image filters only its input.",
      );
    }
    return writer.list(
      active
        .sort((a, b) => a.priority - b.priority)
        .map(({ chain, families, policy }) => [
          writer.chain(chain, chain.line).at,
          families.reduce((bits, family) => bits | (1 << family), 0),
          ACTIONS.indexOf(policy),
        ]),
    );
  });
  const rules = chains.flatMap((chain) => chain.rules);
  const counters = writer.list([...writer.counters.keys()].map((line) => [line]));
  const tracksState = Number(rules.some(({ match }) => match.state));
  writer.words.splice(0, HEADER_WORDS, ...hooks, tracksState, counters, ...writer.topology(topology));
  return {
    program: writer.base64(),
    ruleCount: new Set(rules.map(({ line }) => line)).size,
    diagramCount: writer.diagramCount,
    families: [...new Set(chains.flatMap(({ hook }) => hook?.families ?? []))],
  };
}
