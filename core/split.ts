/**
 * A count of instructions, split into the program's own and the kernel's. The program's would remain under any kernel,
 * so the split limits what a kernel can gain. It is two metrics of a result, and holds only numbers.
 */
import type { Metric, Result } from "./result.ts";
import { compare, MIN_PAIRS, median } from "./statistics.ts";
import { formatRatio, targetLabel } from "./summary.ts";
import { BASE_TARGET, targetFacts } from "./targets.ts";

export const PROGRAM_METRIC = "program_instructions";
export const KERNEL_METRIC = "kernel_instructions";

/** Medians over a target's boots. */
export interface Side {
  target: string;
  program: number;
  kernel: number;
}

/** The speed-up over a target that a kernel of no instructions would have. Too few pairs give no interval. */
export interface Ceiling {
  target: string;
  speedup: number;
  interval?: { low: number; high: number };
}

export interface Split {
  sides: Side[];
  /** The baselines', and then the first target's. */
  ceilings: Ceiling[];
}

export function isSplitMetric({ name }: Pick<Metric, "name">): boolean {
  return name === PROGRAM_METRIC || name === KERNEL_METRIC;
}

export function kernelShare({ program, kernel }: Side): number {
  return kernel / (program + kernel);
}

function ceilingOf(target: string, wholes: number[], floors: number[]): Ceiling {
  if (wholes.length < MIN_PAIRS) return { target, speedup: median(wholes) / median(floors) };
  const { speedup, low, high } = compare(floors, wholes, "lower");
  return { target, speedup, interval: { low, high } };
}

/** Absent if the result has no split, or only part of its samples. */
export function splitOf({
  metrics,
  targets,
  partial,
}: Pick<Result, "metrics" | "targets" | "partial">): Split | undefined {
  const samplesOf = (name: string, target: string): number[] =>
    metrics.find((metric) => metric.name === name)?.samples[target] ?? [];
  const counted = targets
    .map((target) => ({
      target,
      program: samplesOf(PROGRAM_METRIC, target),
      kernel: samplesOf(KERNEL_METRIC, target),
    }))
    .filter(({ program, kernel }) => program.length > 0 && [...program, ...kernel].every((it) => it > 0));
  const [first] = counted;
  if (!first || partial) return undefined;
  // The base is another program. One program differs a little between kernels, and its least count is the floor.
  const baselines = counted
    .slice(1)
    .filter(({ target, program }) => target !== BASE_TARGET && program.length === first.program.length);
  const floors = first.program.map((own, pair) =>
    Math.min(own, ...baselines.map(({ program }) => program[pair] ?? own)),
  );
  return {
    sides: counted.map(({ target, program, kernel }) => ({
      target,
      program: median(program),
      kernel: median(kernel),
    })),
    ceilings: [...baselines, first].map(({ target, program, kernel }) =>
      ceilingOf(
        target,
        program.map((own, pair) => own + (kernel[pair] ?? 0)),
        floors,
      ),
    ),
  };
}

const phraseOf = (target: string): string => targetFacts(target)?.phrase ?? targetLabel(target);

function describeCeiling({ target, speedup, interval }: Ceiling): string {
  const range = interval ? ` (${formatRatio(interval.low)} to ${formatRatio(interval.high)})` : "";
  return `${formatRatio(speedup)} over ${phraseOf(target)}${range}`;
}

/** How much any kernel could gain, as a sentence. */
export function describeCeilings({ ceilings }: Split): string {
  const gains = new Intl.ListFormat("en").format(ceilings.map(describeCeiling));
  return `With no kernel at all, the speed-up in instructions would be ${gains}. No kernel can gain more.`;
}

/** "42%", with a decimal where a whole percent would round to none or all. */
export function formatKernelShare(side: Side): string {
  const percent = 100 * kernelShare(side);
  return `${percent.toFixed(percent < 10 || percent > 99 ? 1 : 0)}%`;
}

export function describeSplit(split: Split): string {
  const shares = split.sides
    .filter(({ target }) => target !== BASE_TARGET)
    .map(
      (side, index) =>
        `${formatKernelShare(side)} ${index === 0 ? "of the instructions " : ""}on ${phraseOf(side.target)}`,
    );
  return `The kernel executes ${new Intl.ListFormat("en").format(shares)}. ${describeCeilings(split)}`;
}
