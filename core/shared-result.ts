/**
 * A result as strangers see it. Every object here lists the fields that it allows, and parsing drops the rest, so a new
 * field of a result stays private until it is named here. Allow none that can quote a program, its settings or its replies.
 */
import { z } from "zod";
import type { ResultSummary } from "./api.ts";
import {
  Comparison,
  CountedLoad,
  Curve,
  Difference,
  Metric,
  Result,
  RunEnvironment,
  Timing,
} from "./result.ts";

const SharedComparison = Comparison.pick({
  baseline: true,
  speedup: true,
  low: true,
  high: true,
  verdict: true,
  bound: true,
  marginPercent: true,
});

const SharedMetric = Metric.pick({
  name: true,
  label: true,
  unit: true,
  better: true,
  samples: true,
  note: true,
  hindered: true,
  detail: true,
}).extend({ comparisons: z.array(SharedComparison) });

const SharedEnvironment = RunEnvironment.pick({
  accelerator: true,
  nested: true,
  vhost: true,
  hypervisor: true,
  machine: true,
  hostCpu: true,
  cpus: true,
  memoryMib: true,
  versions: true,
});

const SharedCurve = Curve.pick({ target: true, form: true, keepAlive: true }).extend({
  points: z.array(z.object({ connections: z.int(), rate: z.number() })),
  failure: z.object({ connections: z.int() }).optional(),
});

export const SharedResult = Result.pick({
  suite: true,
  suiteVersion: true,
  standard: true,
  partial: true,
  targets: true,
  foreign: true,
  warnings: true,
}).extend({
  environment: SharedEnvironment,
  metrics: z.array(SharedMetric),
  differences: z.array(Difference.pick({ baseline: true, of: true, allowed: true })).optional(),
  timing: Timing.pick({ windowSeconds: true, warmUpSeconds: true, unsettled: true }).optional(),
  counting: CountedLoad.pick({ operation: true, warmUpOperations: true, operations: true }).optional(),
  sweep: z.array(SharedCurve).optional(),
});
export type SharedResult = z.infer<typeof SharedResult>;

/** The warnings that quote nothing, as they were worded in results that have no `publicWarnings`. */
const EARLIER_PUBLIC_WARNINGS = [
  "The hypervisor was nested in another virtual machine: these figures do not predict those on real hardware, and are never ranked\\.",
  "The load generator was saturated, so the true rate may be higher\\.",
  "The server closes each connection, so the rate includes connecting\\.",
  "The server fell behind the fixed rate, so its latencies are mostly time in a queue\\.",
  "The reply is under 64 KiB, so this shows the cost of requests\\. Set the path to a large file\\.",
  "A few connections broke under load\\. Their requests were not counted\\.",
  "The path answers with a redirect \\(\\d+\\), so that is what was measured\\.",
  "Every target ran the suite's own rules and addresses\\. The image's were not measured\\.",
  "The program made system calls that the unikernel lacks, and got ENOSYS: [\\w, ]+\\.",
  "The program's output differs between the targets, so they may not have done the same work\\.",
  "Other processes took \\d+% of the guest's processor\\. Run again on an idle machine\\.",
  "Xen chose the guest's processors, which it may have shared with the load\\.",
  "This machine has too few processors: the guest shared one with the runner and its load\\.",
  "The guest's \\d+ vCPUs took turns on \\d+ of this machine's\\.",
  "The [\\w-]+ suite has no use for these settings: [\\w, ]+\\.",
];

/** One of them, after the names of the targets that it is about, if it is not about all. */
const EARLIER_PUBLIC_WARNING = new RegExp(`^(?:[\\w, -]+: )?(?:${EARLIER_PUBLIC_WARNINGS.join("|")})$`);

const WITHHELD_WARNING =
  "A part of this run failed. The message is not published, since it may quote the program or its settings.";

function warningsOf({ warnings, publicWarnings }: ResultSummary): string[] {
  const shown = publicWarnings ?? warnings.filter((warning) => EARLIER_PUBLIC_WARNING.test(warning));
  return warnings.every((warning) => shown.includes(warning)) ? shown : [...shown, WITHHELD_WARNING];
}

/** A form is a value of the program's variable FORM. Unless the variables are shown, forms are told apart by number. */
export function shareResult(
  result: ResultSummary,
  { showSettings }: { showSettings: boolean },
): SharedResult {
  const forms = [...new Set(result.sweep?.map(({ form }) => form))];
  const sweep = result.sweep?.map((curve) =>
    showSettings || curve.form === undefined
      ? curve
      : { ...curve, form: `form-${forms.indexOf(curve.form) + 1}` },
  );
  return SharedResult.parse({ ...result, sweep, warnings: warningsOf(result) });
}
