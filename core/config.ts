/** The schemas of a build's and a run's settings, and of their parts. Each setting is declared in settings/. */
export { DEFAULT_HYPERVISOR, HypervisorName } from "./hypervisors.ts";
export { MAX_RULES_BYTES } from "./settings/build.ts";
export { BuildSettings, RunSettings } from "./settings/index.ts";
export { Companions, Foreign } from "./settings/targets.ts";
export { Environment, parseMib } from "./settings/values.ts";
export { SuiteName } from "./suites.ts";
export { BASE_TARGET, TargetName } from "./targets.ts";
