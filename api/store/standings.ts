/** What a listed run puts on the leaderboards. Only figures that the host took, from outside the guest, count. */
import type { Insertable } from "kysely";
import type { ResultSummary, Run } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Speedup } from "../../core/publishing.ts";
import { COUNT_METRIC, type Metric } from "../../core/result.ts";
import { leavesWorkloadAlone } from "../../core/settings/effects.ts";
import { whyUnsound } from "../../core/soundness.ts";
import { compare, MIN_PAIRS, median } from "../../core/statistics.ts";
import { SUITE_FACTS } from "../../core/suites.ts";
import { TARGET_FACTS, TargetName } from "../../core/targets.ts";
import type { Tables } from "../database/tables.ts";
import { classOf } from "./figures.ts";

export const OUR_KERNEL = "unikernel";
const BASELINE = "linux";
/** The targets that are kernels, and that this installation supplies. */
export const OWN_KERNELS: string[] = TargetName.options.filter((name) => TARGET_FACTS[name].isRanked);

/** The kernels' board: entries of the catalog, each in one suite. */
export const STANDARD_WORKLOADS = [
  { name: "go-http", suite: "http" },
  { name: "nginx", suite: "http" },
  { name: "node-http", suite: "http" },
  { name: "python-http", suite: "http" },
  { name: "go-http", suite: "http-churn" },
  { name: "rust-http", suite: "http-churn" },
  { name: "nginx", suite: "http-bulk" },
  { name: "nginx-h2", suite: "http2" },
  { name: "go-grpc", suite: "grpc" },
  { name: "redis", suite: "redis" },
  { name: "memcached", suite: "memcached" },
  { name: "postgres", suite: "postgres" },
];

const isSet = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.keys(value).length > 0 : value !== undefined;

function workloadOf({ build, settings }: Run, { suite }: ResultSummary): string | null {
  const changes = [build.files, build.secretFingerprints, ...Object.values(build.settings)];
  const isUnchanged = !changes.some(isSet) && leavesWorkloadAlone(settings);
  const name = "catalog" in build.input && isUnchanged ? build.input.catalog : null;
  return STANDARD_WORKLOADS.some((it) => it.name === name && it.suite === suite) ? name : null;
}

function unranked(reason: string, remedy = "Share it by link alone."): UnikilnError {
  return new UnikilnError("conflict", `This run cannot enter the leaderboards: ${reason}. ${remedy}`);
}

/** A runner takes the project's header secrets for settings, though the run never stated them. */
function notStandard({ secretHeaders }: Run, { port }: ResultSummary): UnikilnError {
  if (secretHeaders.length === 0 || port === undefined)
    return unranked("it did not have its suite's standard settings");
  return unranked(
    `the project's header secrets (${secretHeaders.join(", ")}) were added to its requests, and ranked runs all send the same request`,
    "Share it by link alone, or run it in a project that has no header secret.",
  );
}

/** A target's speed-up over Linux in instructions, if a result's metrics have enough samples of both. */
export function countedSpeedup(metrics: Metric[], target: string): Speedup | null {
  const { samples = {} } = metrics.find(({ name }) => name === COUNT_METRIC) ?? {};
  const [ours = [], baseline = []] = [samples[target], samples[BASELINE]];
  const isWhole = ours.length >= MIN_PAIRS && ours.length === baseline.length;
  if (!isWhole || ![...ours, ...baseline].every((count) => count > 0)) return null;
  const { speedup, low, high } = compare(ours, baseline, "lower");
  return { speedup, low, high };
}

export function standingsOf(run: Run, result: ResultSummary): Insertable<Tables["standings"]>[] {
  const { suite, targets, metrics } = result;
  const [headline] = metrics;
  const { ranks } = SUITE_FACTS[suite];
  if (!ranks) throw unranked(`the figures of the ${suite} suite are not ranked`);
  if (result.environment.nested) throw unranked("its hypervisor was nested in another virtual machine");
  if (headline?.name === COUNT_METRIC)
    throw unranked("it only counted instructions, and the boards rank by time, with the count beside it");
  if (!result.standard) throw notStandard(run, result);
  const flaw = whyUnsound(result);
  if (flaw) throw unranked(flaw);
  const baseline = headline?.samples[BASELINE] ?? [];
  if (!headline?.comparisons.length || baseline.length < MIN_PAIRS) {
    throw unranked("its headline metric has no comparison with Linux");
  }

  return targets.flatMap((target) => {
    const isTrusted = OWN_KERNELS.includes(target);
    const samples = headline.samples[target] ?? [];
    const isRanked = isTrusted || (ranks === "any kernel" && target === result.foreign);
    if (samples.length !== baseline.length || !isRanked) return [];
    const figure = (name: string): number | null => {
      const values = metrics.find((metric) => metric.name === name)?.samples[target];
      return values?.length ? median(values) : null;
    };
    const { speedup, low, high } = compare(samples, baseline, headline.better);
    return {
      run_id: run.id,
      target,
      workload: workloadOf(run, result),
      ...classOf(result),
      speedup,
      low,
      high,
      value: median(samples),
      unit: headline.unit,
      memory_bytes: figure("memory_in_use"),
      boot_ms: figure("launch_to_answer") ?? (isTrusted ? figure("launch_to_start") : null),
      size_bytes: figure("image_size"),
    };
  });
}
