// Rules that version 0.1.0 compiled, in today's layout. An image of that version needs them when it is given today's
// kernel. Its header had seven words, its rules three, and it tracked connections with no stage for that.

import { FORMAT, HEADER, HEADER_WORDS, TRACK_STAGE, WordList, wordsOf } from "./words.ts";
import { ACTIONS } from "./writer.ts";

const BOTH_FAMILIES = (1 << 4) | (1 << 6);
const JUMPS = [ACTIONS.indexOf("jump"), ACTIONS.indexOf("goto")];

/** For a program's image, which has no interfaces or routes. Rules of today's layout come back as they are. */
export function upgradeRules(program: string): string {
  const old = wordsOf(program);
  if (old.at(HEADER.format) === FORMAT) return program;
  const out = new WordList(HEADER_WORDS);
  const chains = new Map<number, number>();
  const childrenOf = (node: number): number[] => {
    const last = old.at(node + 16);
    return old.words.slice(
      node + 17,
      node + 17 + (last >>> 16) + (last & 0xffff).toString(2).replaceAll("0", "").length,
    );
  };

  function copyChain(at: number): number {
    if (chains.has(at)) return chains.get(at) ?? 0;
    const references = new Set(old.items(at, 1).flat());
    for (const reference of references)
      if (reference % 2 === 0) for (const it of childrenOf(reference / 2)) references.add(it);
    const leafAt = (reference: number): number[] =>
      reference % 2 ? old.items(reference >>> 1, 1).flat() : [];
    const rules = [...new Set([...references].flatMap(leafAt))].sort((a, b) => a - b);
    const bodies = rules.map((rule) => {
      const [action = 0, argument = 0, counter = 0] = old.words.slice(rule, rule + 3);
      return [action, JUMPS.includes(action) ? copyChain(argument) : argument, counter, 0];
    });
    const moved = new Map(rules.map((rule, nth) => [rule, out.add(bodies[nth] ?? [])]));
    // A node was written after its children.
    const copies = new Map<number, number>();
    for (const reference of [...references].sort((a, b) => a - b)) {
      const node = reference >>> 1;
      const copy =
        reference % 2
          ? out.list(leafAt(reference).map((rule) => [moved.get(rule) ?? 0]))
          : out.add([
              ...old.words.slice(node, node + 17),
              ...childrenOf(node).map((it) => copies.get(it) ?? 0),
            ]);
      copies.set(reference, 2 * copy + (reference % 2));
    }
    chains.set(at, out.list(old.items(at, 1).map(([root = 0]) => [copies.get(root) ?? 0])));
    return copyChain(at);
  }

  const tracked = old.at(HEADER.trackedFamilies) ? BOTH_FAMILIES : 0;
  const tracking = out.list(tracked ? [[0, tracked, TRACK_STAGE]] : []);
  const input = old.items(old.at(HEADER.input), 3).map(([chain = 0, ...rest]) => [copyChain(chain), ...rest]);
  const [lines, empty] = [old.items(old.at(HEADER.counterLines), 1), out.list([])];
  out.setHeader({
    ...{ input: out.list(input), prerouting: tracking, output: tracking, forward: empty, postrouting: empty },
    ...{ counterLines: out.list(lines), counterFiles: out.list(lines.map(() => [empty])) },
    ...{ interfaces: empty, routes: empty, vlans: empty, interfaceNames: empty, meters: empty },
    ...{ trackedFamilies: tracked, format: FORMAT, keyParts: 0, bucketCount: 0 },
  });
  return out.base64();
}
