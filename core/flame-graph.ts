/** Folded stacks as the tree that a flame graph draws. */
import type { Profile } from "./profile.ts";

export interface Frame {
  name: string;
  /** The samples in this frame and in all that it calls. */
  count: number;
  callees: Map<string, Frame>;
  /** In a differential graph: how much it grew, in percent of the base's whole cost. 0 if that is within the noise. */
  growthPercent?: number;
}

/** A narrower frame is left as a gap. */
const LEAST_SHARE = 0.004;

export function treeOf(stacks: Profile["stacks"]): Frame {
  const root: Frame = { name: "all", count: 0, callees: new Map() };
  for (const { stack, count } of stacks) {
    let frame = root;
    root.count += count;
    for (const name of stack.split(";")) {
      const callee = frame.callees.get(name) ?? { name, count: 0, callees: new Map() };
      frame.callees.set(name, callee);
      callee.count += count;
      frame = callee;
    }
  }
  return root;
}

/** The callees that are wide enough to draw in a graph of `shown` samples, the widest first. */
export function visibleCallees({ callees }: Frame, shown: number): Frame[] {
  return [...callees.values()]
    .filter(({ count }) => count / shown >= LEAST_SHARE)
    .sort((a, b) => b.count - a.count);
}
