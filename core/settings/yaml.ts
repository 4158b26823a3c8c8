/** The settings as keys of unikiln.yaml, where a build's and a run's stand side by side. */
import type { z } from "zod";
import { fromText } from "./from-text.ts";
import { ALL_SETTINGS, type BuildOverrides, RUN_SETTINGS, type RunOverrides } from "./index.ts";
import type { Setting } from "./setting.ts";

/** Absent if the file cannot hold the setting. */
export function yamlKeyOf(name: string, { yaml }: Setting): string | undefined {
  return yaml === false ? undefined : (yaml?.key ?? name);
}

export const YAML_SETTINGS: { key: string; name: string; declared: Setting }[] = Object.entries(
  ALL_SETTINGS,
).flatMap(([name, declared]) => {
  const key = yamlKeyOf(name, declared);
  return key === undefined ? [] : [{ key, name, declared }];
});

/** By key, a schema for its value as YAML's failsafe schema reads it: each scalar as text. */
export const SETTING_KEYS: Record<string, z.ZodOptional> = Object.fromEntries(
  YAML_SETTINGS.map(({ key, declared }) => [key, fromText(declared).optional()]),
);

/** Sorts values that `SETTING_KEYS` has read into a build's settings and a run's. Other keys are left out. */
export function splitSettings(values: Record<string, unknown>): {
  settings: BuildOverrides;
  run: RunOverrides;
} {
  const split: Record<"settings" | "run", Record<string, unknown>> = { settings: {}, run: {} };
  for (const { key, name } of YAML_SETTINGS)
    if (values[key] !== undefined) split[name in RUN_SETTINGS ? "run" : "settings"][name] = values[key];
  return split;
}
