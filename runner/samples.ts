/** Samples into metrics and warnings. Nothing here drops or alters a sample. */
import type { Compatibility } from "../core/compatibility.ts";
import type { Metric, RawSample } from "../core/result.ts";
import { compare, MIN_PAIRS, median } from "../core/statistics.ts";
import { formatValue, targetLabel } from "../core/summary.ts";
import type { Measurement, MetricSpec } from "./suites/suite.ts";

export interface Sample extends Measurement {
  raw: RawSample;
  compatibility: Compatibility;
  /** From launch to the sample's end, and how much of that the guest's processors gave to other processes. */
  elapsedMs: number;
  foreignMs: number;
}

/** A clock must resolve a hundredth of what it measures. */
const TICKS_NEEDED = 100;
const BUSY_SHARE = 0.1;

/** The order of the targets in each pair. It alternates, so that drift favours neither. */
export function schedule(targets: string[], pairs: number): { pair: number; target: string }[] {
  return Array.from({ length: pairs }, (_, pair) =>
    (pair % 2 === 0 ? targets : targets.toReversed()).map((target) => ({ pair, target })),
  ).flat();
}

function samplesOf(samples: Sample[], target: string): Sample[] {
  return samples.filter(({ raw }) => raw.target === target);
}

/** A metric's values so far, with no comparison. */
export function series(
  { name, label, unit, better }: MetricSpec,
  targets: string[],
  samples: Sample[],
): Omit<Metric, "comparisons"> {
  const valuesOf = (target: string): number[] =>
    samplesOf(samples, target).flatMap(({ values }) => values[name] ?? []);
  return { name, label, unit, better, samples: Object.fromEntries(targets.map((it) => [it, valuesOf(it)])) };
}

function whyNotCompared({ note, resolution = 0, unit }: MetricSpec, lists: number[][]): string | undefined {
  if (note) return note;
  const least = resolution * TICKS_NEEDED;
  const hasZero = lists.flat().some((value) => !(value > 0));
  if (least > 0 && (hasZero || lists.some((values) => median(values) < least))) {
    return `A time under ${formatValue(least, unit)} is too short to measure to 1%, so there is no verdict.`;
  }
  return hasZero ? "This could not be measured in every sample, so there is no verdict." : undefined;
}

const NATIVE_SPEED =
  "The host runs at its own speed while the guests are emulated, so it gets no verdict against them.";
const INCOMPLETE = "A target that lacks samples of this has no verdict.";

/**
 * The first target against each other one. Metrics that no sample has are left out, but for the headline.
 * `unemulated` targets are compared only with each other.
 */
export function metricsOf(
  specs: MetricSpec[],
  targets: string[],
  samples: Sample[],
  unemulated: string[] = [],
): Metric[] {
  const present = specs.filter(
    ({ name }, index) => index === 0 || samples.some(({ values }) => name in values),
  );
  const [target = "", ...baselines] = targets;
  return present.map((spec) => {
    const metric = { ...series(spec, targets, samples), ...(spec.detail && { detail: true }) };
    const first = metric.samples[target] ?? [];
    const outcomes = baselines.map((baseline) => {
      const second = metric.samples[baseline] ?? [];
      if (first.length < MIN_PAIRS || second.length !== first.length) return INCOMPLETE;
      if (unemulated.includes(target) !== unemulated.includes(baseline)) return NATIVE_SPEED;
      return whyNotCompared(spec, [first, second]) ?? { baseline, ...compare(first, second, spec.better) };
    });
    const note = [...new Set(outcomes.filter((it) => typeof it === "string"))].join(" ");
    return { ...metric, comparisons: outcomes.filter((it) => typeof it !== "string"), ...(note && { note }) };
  });
}

/** A program that gives one answer every time on each target, but not the same one, does different work. */
function answersDiffer(targets: string[], samples: Sample[]): boolean {
  const distinct = (some: Sample[]): number => new Set(some.flatMap(({ answer }) => answer ?? [])).size;
  return distinct(samples) > 1 && targets.some((target) => distinct(samplesOf(samples, target)) === 1);
}

function total(samples: Sample[], field: "elapsedMs" | "foreignMs"): number {
  return samples.reduce((sum, sample) => sum + sample[field], 0);
}

export function warningsOf(targets: string[], samples: Sample[]): string[] {
  const warnings = [...new Set(samples.flatMap((sample) => sample.warnings ?? []))].map((warning) => {
    const where = targets.filter((it) =>
      samplesOf(samples, it).some((sample) => sample.warnings?.includes(warning)),
    );
    return where.length === targets.length ? warning : `${where.map(targetLabel).join(", ")}: ${warning}`;
  });
  if (answersDiffer(targets, samples)) {
    warnings.push(
      "The program's output differs between the targets, so they may not have done the same work.",
    );
  }
  const foreignShare = total(samples, "foreignMs") / total(samples, "elapsedMs");
  if (foreignShare > BUSY_SHARE) {
    const percent = Math.min(100, Math.round(foreignShare * 100));
    warnings.push(`Other processes took ${percent}% of the guest's processor. Run again on an idle machine.`);
  }
  return warnings;
}
