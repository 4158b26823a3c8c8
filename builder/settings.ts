import { BuildSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { describeIssue } from "./config-file.ts";

/** What a container would get. */
const DEFAULT_ENV = { PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" };

/** A later layer overrides an earlier one, key by key and variable by variable. */
export function mergeSettings(layers: Partial<BuildSettings>[]): BuildSettings {
  const chosen = layers.flatMap(Object.entries).filter(([, value]) => value !== undefined);
  const env = Object.assign({}, DEFAULT_ENV, ...layers.map((layer) => layer.env));
  const buildArgs = Object.assign({}, ...layers.map((layer) => layer.buildArgs));
  const keep = layers.flatMap((layer) => layer.keep ?? []);
  const parsed = BuildSettings.safeParse({ ...Object.fromEntries(chosen), env, buildArgs, keep });
  if (!parsed.success)
    throw new UnikilnError("invalid_config", `The setting ${describeIssue(parsed.error)}.`);
  return parsed.data;
}
