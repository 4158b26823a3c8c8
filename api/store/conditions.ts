/** Which figures may be set beside each other. A change to what counts as a condition needs a migration that regroups the series. */
import { isDeepStrictEqual } from "node:util";
import type { Build, Conditions, RunOverrides } from "../../core/api.ts";
import { STANDARD_MEMORY_MIB } from "../../core/history.ts";
import type { RunEnvironment } from "../../core/result.ts";
import { conditionsIn } from "../../core/settings/effects.ts";

type Configured = Pick<Build, "settings" | "secretFingerprints">;
type PairedBuild = Configured & Pick<Build, "name" | "revision" | "order" | "details">;

/** What a build's program is asked to do. Its files, and how they were compiled, are what a trend is about. */
export function buildConditionsOf({ settings, secretFingerprints }: Configured): Conditions {
  const hasSecrets = Object.keys(secretFingerprints ?? {}).length > 0;
  return { ...conditionsIn(settings), ...(hasSecrets && { secretEnv: secretFingerprints }) };
}

/** `settings` are the run's own over its input's. A run that has no result has no `environment`. */
export function conditionsOf(
  build: Configured,
  settings: RunOverrides,
  environment?: RunEnvironment,
): Conditions {
  // The default grows with the image, which is no change of conditions. A service's limit may cut it, which is.
  const memoryMib = settings.memoryMib ?? Math.min(environment?.memoryMib ?? Infinity, STANDARD_MEMORY_MIB);
  return {
    ...buildConditionsOf(build),
    ...conditionsIn({ ...settings, memoryMib: memoryMib === STANDARD_MEMORY_MIB ? undefined : memoryMib }),
    ...(environment?.nested && { nested: true }),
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
