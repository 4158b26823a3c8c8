/** Puts a run's samples together into its result. */
import { thresholdsOf } from "../../core/gate.ts";
import { withGateVerdicts } from "../../core/gate-verdicts.ts";
import type { Metric, Result, RunEnvironment, Timing } from "../../core/result.ts";
import { isStandard, unusedSettings } from "../../core/settings/effects.ts";
import { NESTED_WARNING } from "../../core/summary.ts";
import { imageSize } from "../facts.ts";
import { mergeCompatibility } from "../guest/compatibility.ts";
import { splitMetricsOf } from "../profile/split.ts";
import { differencesOf, type Exclusions, metricsOf, type Sample, warningsOf } from "../samples.ts";
import { versionOf } from "../suites/suite.ts";
import { timingWarnings } from "../warm-up.ts";
import { describeRequests } from "../workload.ts";
import type { Count } from "./counted.ts";
import type { Run } from "./run.ts";
import { type Explored, isPaired } from "./timed.ts";

/** What a run has found, besides the samples in its samplers. */
export interface Findings {
  environment: RunEnvironment;
  /** Absent if nothing was timed. */
  timed?: Explored & { timing?: Timing };
  count?: Count;
  /** The name of another system's image among the targets. */
  foreign?: string;
  /** Whether the caller fixed the load's times, apart from the settings. */
  hasOwnTimes: boolean;
  partial?: boolean;
}

/** Settings of a timed load, which a count has no use for. */
const TIMES = ["durationSeconds", "warmUpSeconds", "rate", "levels"] as const;

function placementWarnings({ cpus: { guest, generator }, rig }: Run): string[] {
  const { cpus } = rig.machine;
  return [
    guest.some((cpu) => generator.includes(cpu)) &&
      "This machine has too few processors: the guest shared one with the runner and its load.",
    guest.length < cpus && `The guest's ${cpus} vCPUs took turns on ${guest.length} of this machine's.`,
  ].filter((warning) => warning !== false);
}

function publicWarningsOf(run: Run, { environment, timed }: Findings, samples: Sample[]): string[] {
  const { suiteName, settings } = run;
  const unused = unusedSettings(suiteName, settings);
  const uncounted = timed
    ? []
    : TIMES.filter((name) => settings[name] !== undefined && !unused.includes(name));
  return [
    ...(environment.nested ? [NESTED_WARNING] : []),
    ...(timed?.timing ? timingWarnings(timed.timing) : []),
    ...warningsOf(run.targets, samples),
    ...run.warnings,
    ...(run.rig.hypervisor.warnings ?? []),
    ...(timed ? placementWarnings(run) : []),
    ...(unused.length > 0
      ? [`The ${suiteName} suite has no use for these settings: ${unused.join(", ")}.`]
      : []),
    ...(uncounted.length > 0 ? [`A count has no use for these settings: ${uncounted.join(", ")}.`] : []),
  ];
}

/** The headline comes first, and then the count, if that is another metric. */
function metricsOfRun(run: Run, { timed, count }: Findings, exclusions: Exclusions): Metric[] {
  const { suite, targets, entrants, sampler, rig } = run;
  const unemulated = entrants.filter(({ target }) => !target.isEmulated(rig.machine)).map(({ name }) => name);
  const times =
    timed && isPaired(suite)
      ? metricsOf(suite.metrics, targets, sampler.samples, { ...exclusions, unemulated })
      : [];
  const counts = count ? metricsOf([count.spec], count.targets, count.sampler.samples, exclusions) : [];
  const split = count ? splitMetricsOf(count, exclusions) : [];
  return [...times.slice(0, 1), ...counts, ...split, ...times.slice(1), ...(timed?.metrics ?? [])];
}

export async function resultOf(run: Run, findings: Findings): Promise<Result> {
  const { suite, suiteName, settings, targets, entrants } = run;
  const { environment, timed, count, foreign, partial } = findings;
  const { endpoint } = run.workload;
  const counted = count?.sampler.samples ?? [];
  const samples = [...run.sampler.samples, ...counted];
  const answered = timed ? run.sampler.samples : counted;
  const differences = differencesOf(targets, answered, settings.allowDifference ?? false);
  const publicWarnings = publicWarningsOf(run, findings, samples);
  const reporting = entrants.find(({ target }) => target.offers.includes("compatibility"));
  const { standardPath } = suite;
  const thresholds = thresholdsOf(settings);
  const metrics = [...metricsOfRun(run, findings, { differences, partial }), await imageSize(entrants)];
  return {
    suite: suiteName,
    suiteVersion: versionOf(suite),
    standard:
      !findings.hasOwnTimes && isStandard(settings, { suite: suiteName, serves: !!endpoint, standardPath }),
    partial,
    targets,
    foreign,
    environment,
    metrics: partial ? metrics : withGateVerdicts({ targets, metrics, thresholds }),
    differences: differences.length > 0 ? differences : undefined,
    timing: timed?.timing,
    counting: count?.load,
    thresholds,
    sweep: timed?.sweep,
    port: endpoint?.port,
    ...describeRequests(endpoint),
    warnings: [...run.failures.map(({ message }) => message), ...publicWarnings],
    publicWarnings,
    compatibility:
      reporting &&
      mergeCompatibility(
        samples.filter(({ raw }) => raw.target === reporting.name).map((it) => it.compatibility),
      ),
    raw: samples.map(({ raw }) => raw),
  };
}
