import { z } from "zod";
import { describeIssue } from "../client/config/config-file.ts";
import { BuildSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { overlay } from "../core/settings/index.ts";
import { withinTextLimits } from "../core/text-limits.ts";

/** What a container would get. */
const DEFAULT_ENV = { PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" };

function checked<T>(schema: z.ZodType<T>, settings: object): T {
  const parsed = schema.safeParse(settings);
  if (parsed.success) return parsed.data;
  throw new UnikilnError("invalid_config", `The setting ${describeIssue(parsed.error)}.`);
}

/** A later layer overrides an earlier one, key by key and variable by variable. */
export function mergeSettings(layers: Partial<BuildSettings>[]): BuildSettings {
  // The limits are for each layer, so that what was accepted in one is not refused for another's sake.
  for (const layer of layers) checked(z.looseObject({}).superRefine(withinTextLimits), layer);
  return checked(BuildSettings, overlay([{ env: DEFAULT_ENV, buildArgs: {}, keep: [] }, ...layers]));
}
