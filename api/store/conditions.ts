/** Which figures may be set beside each other. A change to what counts as a condition needs a migration that regroups the series. */
import { isDeepStrictEqual } from "node:util";
import type { Build, Conditions, RunOverrides } from "../../core/api.ts";
import { STANDARD_MEMORY_MIB } from "../../core/history.ts";
import type { RunEnvironment } from "../../core/result.ts";

/** These choose the series in another way, or say how to reach and check a program. Any other setting changes its work. */
const NO_CONDITIONS = [
  ...["suite", "hypervisor", "targets", "foreign", "pairs", "profile", "timeoutSeconds"],
  ...["port", "protocol", "readyPath", "status", "expect", "allowDifference"],
];

/** Stating one of these changes nothing. */
const DEFAULTS: Record<string, unknown> = {
  path: "/",
  dockerfile: "Dockerfile",
  memoryMib: STANDARD_MEMORY_MIB,
};

type Configured = Pick<Build, "settings" | "secretFingerprints">;
type PairedBuild = Configured & Pick<Build, "name" | "revision" | "order" | "details">;

function stated(values: Record<string, unknown>): Conditions {
  const isEmpty = (value: unknown): boolean =>
    typeof value === "object" && Object.keys(value ?? {}).length === 0;
  return Object.fromEntries(
    Object.entries(values).filter(
      ([name, value]) => value !== undefined && value !== DEFAULTS[name] && !isEmpty(value),
    ),
  );
}

/** What a build's program is asked to do. Its files, and how they were compiled, are what a trend is about. */
export function buildConditionsOf({ settings, secretFingerprints }: Configured): Conditions {
  const { args, env, entrypoint, dockerfile, target } = settings;
  return stated({ args, env, secretEnv: secretFingerprints, entrypoint, dockerfile, stage: target });
}

/** `settings` are the run's own over its input's. A run that has no result has no `environment`. */
export function conditionsOf(
  build: Configured,
  settings: RunOverrides,
  environment?: RunEnvironment,
): Conditions {
  const load = Object.entries(settings).filter(([name]) => !NO_CONDITIONS.includes(name));
  const given = environment?.memoryMib ?? STANDARD_MEMORY_MIB;
  return {
    ...buildConditionsOf(build),
    ...stated({
      ...Object.fromEntries(load),
      method:
        settings.method === (settings.body === undefined ? "GET" : "POST") ? undefined : settings.method,
      // The default grows with the image, which is no change of conditions. A service's limit may cut it, which is.
      memoryMib: settings.memoryMib ?? Math.min(given, STANDARD_MEMORY_MIB),
      nested: environment?.nested || undefined,
    }),
  };
}

interface Kinship {
  /** The request that made the build named the base, as a CI gate's does. */
  submittedTogether: boolean;
  /** Which of the two commits git has given as an ancestor of the other. */
  ancestor?: "base" | "build";
}

/** Whether a loss against `base` is a regression of `build`: the base is the same program, doing the same, earlier. */
export function isRealBase(build: PairedBuild, base: PairedBuild, kinship: Kinship): boolean {
  if (build.name !== base.name || !isDeepStrictEqual(buildConditionsOf(build), buildConditionsOf(base)))
    return false;
  // An image from before an upgrade has an older kernel than its base, which is built again.
  const [kernel, baseKernel] = [build.details, base.details];
  if (kernel?.variant === baseKernel?.variant && kernel?.kernelVersion !== baseKernel?.kernelVersion)
    return false;
  if (kinship.ancestor) return kinship.ancestor === "base";
  const [own, other] = [build.revision, base.revision];
  const isOneLine =
    (own.commit !== undefined && own.commit === other.commit) ||
    (own.branch === other.branch && own.pullRequest === other.pullRequest);
  // Times say nothing across branches: a pull request is built merged with a base that may be newer than it.
  return isOneLine ? String(base.order) < String(build.order) : kinship.submittedTogether;
}
