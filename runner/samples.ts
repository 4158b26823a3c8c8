/** Samples into metrics and warnings. Nothing here drops or alters a sample. */
import type { Compatibility } from "../core/compatibility.ts";
import { BASE_TARGET } from "../core/config.ts";
import {
  COUNT_UNIT,
  type Comparison,
  type Difference,
  type Hindrance,
  type Metric,
  type RawSample,
} from "../core/result.ts";
import { compare, MIN_PAIRS, median } from "../core/statistics.ts";
import { formatValue, targetLabel } from "../core/summary.ts";
import { findDifference } from "./answers.ts";
import type { Disturbed } from "./contention.ts";
import type { Disturbance } from "./retakes.ts";
import type { Limit, Measurement, MetricSpec } from "./suites/suite.ts";

export interface Sample extends Measurement {
  raw: RawSample;
  compatibility: Compatibility;
  disturbed?: Disturbed;
}

/** A clock must resolve a hundredth of what it measures. */
const TICKS_NEEDED = 100;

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
const PARTIAL = "This result is partial: a sample failed, and those before it give no verdict.";
const DIFFERENT =
  "A target on which the program answers differently has no verdict. If that is meant, allow a difference.";
const HINDRANCE_NOTES: Record<Hindrance, (where: string) => string> = {
  contention: (where) =>
    `Other processes took the guest's cores during samples of ${where}, so they give no verdict. Run again on an idle machine with two cores or more.`,
  generator: (where) =>
    `The load generator was saturated on ${where}, so the true figure may be better there, and a speed-up is at best a bound. Give the runner more idle cores, or each request more work.`,
};

/** What kept a sample's value of that metric from being as good as its target can give. */
function limitOf({ values, disturbed, hindrances }: Sample, spec: MetricSpec): Limit | undefined {
  // Neither a size nor a count depends on time.
  if (!(spec.name in values) || spec.unit === "B" || spec.unit === COUNT_UNIT) return undefined;
  return disturbed?.[spec.isOfBoot ? "boot" : "work"] ? "contention" : hindrances?.[spec.name];
}

/** How other processes disturbed these samples, with what matters most first. */
export function disturbancesOf(samples: Sample[], [headline, ...others]: MetricSpec[]): Disturbance[] {
  const has = (limit: Limit, spec?: MetricSpec): boolean =>
    spec !== undefined && samples.some((sample) => limitOf(sample, spec) === limit);
  return [
    has("contention", headline) && ("headline" as const),
    has("crowding", headline) && ("generator" as const),
    others.some((spec) => has("contention", spec)) && ("other metric" as const),
  ].filter((it) => it !== false);
}

function hinderedOf(spec: MetricSpec, targets: string[], samples: Sample[]): Map<string, Hindrance> {
  const hindered = new Map<string, Hindrance>();
  for (const target of targets) {
    const limits = samplesOf(samples, target).flatMap((sample) => limitOf(sample, spec) ?? []);
    if (limits.length > 0) hindered.set(target, limits.includes("contention") ? "contention" : "generator");
  }
  return hindered;
}

function describeHindered(hindered: Map<string, Hindrance>): string[] {
  return [...new Set(hindered.values())].map((kind) => {
    const targets = [...hindered.keys()].filter((target) => hindered.get(target) === kind);
    return HINDRANCE_NOTES[kind](new Intl.ListFormat("en").format(targets.map(targetLabel)));
  });
}

/** A target that its generator held back can only be better than it seems, so a win of its own still stands. */
function supported(comparison: Comparison, ours?: Hindrance, theirs?: Hindrance): Comparison | undefined {
  if (!ours && !theirs) return comparison;
  const { verdict } = comparison;
  if (ours === "generator" && !theirs && verdict === "better") return { ...comparison, bound: "lower" };
  if (theirs === "generator" && !ours && verdict === "worse") return { ...comparison, bound: "upper" };
  return undefined;
}

export interface Exclusions {
  /** These targets are compared only with each other. */
  unemulated?: string[];
  /** A baseline with one that is not allowed is not compared at all. */
  differences?: Difference[];
  /** A run that a failure cut short has no comparisons at all. */
  partial?: boolean;
}

/** The first target against each other one. Metrics that no sample has are left out, but for the headline. */
export function metricsOf(
  specs: MetricSpec[],
  targets: string[],
  samples: Sample[],
  { unemulated = [], differences = [], partial }: Exclusions = {},
): Metric[] {
  const present = specs.filter(
    ({ name }, index) => index === 0 || samples.some(({ values }) => name in values),
  );
  const [target = "", ...baselines] = targets;
  return present.map((spec) => {
    const metric = { ...series(spec, targets, samples), ...(spec.detail && { detail: true }) };
    const hindered = hinderedOf(spec, targets, samples);
    const first = metric.samples[target] ?? [];
    const outcomes = baselines.map((baseline) => {
      const second = metric.samples[baseline] ?? [];
      if (partial) return PARTIAL;
      if (first.length < MIN_PAIRS || second.length !== first.length) return INCOMPLETE;
      if (unemulated.includes(target) !== unemulated.includes(baseline)) return NATIVE_SPEED;
      if (differences.some((it) => it.baseline === baseline && !it.allowed)) return DIFFERENT;
      return (
        whyNotCompared(spec, [first, second]) ??
        supported(
          { baseline, ...compare(first, second, spec.better) },
          hindered.get(target),
          hindered.get(baseline),
        )
      );
    });
    const reasons = partial ? [PARTIAL] : outcomes.filter((it) => typeof it === "string");
    const note = [...new Set([...reasons, ...(spec.note ? [] : describeHindered(hindered))])].join(" ");
    return {
      ...metric,
      comparisons: outcomes.filter((it) => typeof it === "object"),
      ...(note && { note }),
      ...(hindered.size > 0 && { hindered: Object.fromEntries(hindered) }),
    };
  });
}

/** The baselines on which the program answered otherwise than on the first target. Two builds may always differ. */
export function differencesOf(targets: string[], samples: Sample[], allowDifference: boolean): Difference[] {
  const [first = [], ...others] = targets.map((target) =>
    samplesOf(samples, target).flatMap(({ answers }) => (answers ? [answers] : [])),
  );
  return targets.slice(1).flatMap((baseline, index) => {
    const found = findDifference(first, others[index] ?? []);
    return found ? { baseline, allowed: allowDifference || baseline === BASE_TARGET, ...found } : [];
  });
}

export function warningsOf(targets: string[], samples: Sample[]): string[] {
  return [...new Set(samples.flatMap((sample) => sample.warnings ?? []))].map((warning) => {
    const where = targets.filter((it) =>
      samplesOf(samples, it).some((sample) => sample.warnings?.includes(warning)),
    );
    return where.length === targets.length ? warning : `${where.map(targetLabel).join(", ")}: ${warning}`;
  });
}
