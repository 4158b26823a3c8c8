/**
 * Compares the profiles of two builds. A profile gives only shares, so each is scaled by its build's measured cost.
 * A function whose work is unchanged then shows no growth, although its share has fallen.
 */
import { type Frame, treeOf } from "./flame-graph.ts";
import { checksOf, type Gated, slowdownOf } from "./gate.ts";
import { formatChange } from "./gate-text.ts";
import { formatShare, KERNEL_FRAME, type Profile } from "./profile.ts";
import { COUNT_METRIC, type Result } from "./result.ts";

type Stacks = Profile["stacks"];

export interface Growth {
  name: string;
  /** The caller from which it grew most. */
  caller?: string;
  /** Of its own work, without its callees', in percent of the base's whole cost. */
  growthPercent: number;
}

export interface ProfileDiff {
  /** This build's stacks, with each frame's growth. */
  root: Frame;
  /** The functions that grew most, the greatest first. */
  grown: Growth[];
}

/** A profile has hundreds of frames, so a growth must be this many standard errors for chance not to explain it. */
const STANDARD_ERRORS = 3;
const FUNCTIONS_NAMED = 5;

const totalOf = (stacks: Stacks): number => stacks.reduce((sum, { count }) => sum + count, 0);

/** `costRatio` is this build's cost over the base's. */
export function diffStacks(stacks: Stacks, baseStacks: Stacks, costRatio: number): ProfileDiff {
  const [total, baseTotal] = [totalOf(stacks), totalOf(baseStacks)];
  const rawGrowth = (count: number, baseCount: number): number =>
    (costRatio * count) / total - baseCount / baseTotal;
  function growthPercent(count: number, baseCount: number): number {
    // Each count is binomial.
    const variance = (part: number, whole: number): number => (part * (1 - part / whole)) / whole ** 2;
    const error = Math.sqrt(costRatio ** 2 * variance(count, total) + variance(baseCount, baseTotal));
    const growth = rawGrowth(count, baseCount);
    return Math.abs(growth) > STANDARD_ERRORS * error ? 100 * growth : 0;
  }

  function mark(frame: Frame, base: Frame | undefined): Frame {
    frame.growthPercent = growthPercent(frame.count, base?.count ?? 0);
    for (const [name, callee] of frame.callees) mark(callee, base?.callees.get(name));
    return frame;
  }

  // Innermost frames, and under each its callers.
  const [inner, baseInner] = [stacks, baseStacks].map((list) =>
    treeOf(list.map(({ stack, count }) => ({ stack: stack.split(";").reverse().join(";"), count }))),
  );
  const grown = [...(inner?.callees.values() ?? [])].map(({ name, count, callees: callers }): Growth => {
    const base = baseInner?.callees.get(name);
    const growthFrom = (it: Frame): number => rawGrowth(it.count, base?.callees.get(it.name)?.count ?? 0);
    const [caller] = [...callers.values()].sort((a, b) => growthFrom(b) - growthFrom(a));
    return { name, caller: caller?.name, growthPercent: growthPercent(count, base?.count ?? 0) };
  });
  return {
    root: mark(treeOf(stacks), treeOf(baseStacks)),
    grown: grown
      .filter((it) => it.growthPercent > 0)
      .sort((a, b) => b.growthPercent - a.growthPercent)
      .slice(0, FUNCTIONS_NAMED),
  };
}

/** Absent unless both builds were profiled, and their costs compared. */
export function diffProfiles(
  result: Gated & Pick<Result, "profile" | "baseProfile">,
): ProfileDiff | undefined {
  const check = slowdownOf(result) ?? checksOf(result).find(({ worseByPercent }) => worseByPercent);
  if (!result.profile || !result.baseProfile || !check?.worseByPercent) return undefined;
  const worse = check.worseByPercent.estimate / 100;
  // An idle guest executes no instructions, but where time is lost, idling may be the cause.
  const isWork = ({ stack }: Stacks[number]): boolean =>
    check.metric !== COUNT_METRIC || !stack.endsWith(`${KERNEL_FRAME}idle`);
  const [stacks, baseStacks] = [
    result.profile.stacks.filter(isWork),
    result.baseProfile.stacks.filter(isWork),
  ];
  if (stacks.length === 0 || baseStacks.length === 0) return undefined;
  return diffStacks(stacks, baseStacks, check.better === "lower" ? 1 + worse : 1 / (1 - worse));
}

export const GROWTH_HEADING = ["Function that grew", "Called from", "Added to the base's cost"];
export const NO_GROWTH = "No function's growth stands out from the profiles' noise.";
export const DIFF_LEGEND =
  "Width is this build's cost. Red frames grew, blue ones shrank, and grey ones are within the noise.";

export function growthRow({ name, caller = "–", growthPercent }: Growth): string[] {
  return [name, caller, formatChange(Math.round(growthPercent * 10) / 10)];
}

/** "parse (12.5%)", or in a differential graph "parse (12.5%, +3.1% on the base)". */
export function frameLabel({ name, count, growthPercent }: Frame, total: number): string {
  const growth = growthPercent ? `, ${formatChange(Math.round(growthPercent * 10) / 10)} on the base` : "";
  return `${name} (${formatShare(count / total)}${growth})`;
}
