/** Holds a new build's or run's settings to the limits on text that their declarations give. */
import type { z } from "zod";
import { ALL_SETTINGS } from "./settings/index.ts";
import type { TextLimit } from "./settings/setting.ts";
import { KIB } from "./settings/values.ts";

export { MAX_PATH_BYTES } from "./settings/values.ts";
export const MAX_EXTRA_FILES = 1000;

/** A map's item counts as NAME=VALUE. */
function itemsOf(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [String(value ?? "")];
  if (!Array.isArray(value)) return Object.entries(value).map((entry) => entry.join("="));
  return value.map((item) => (typeof item === "object" ? JSON.stringify(item) : String(item)));
}

function amount(bytes: number): string {
  return bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} bytes`;
}

export function describeLimit({ items, itemBytes, bytes }: TextLimit): string {
  if (!items) return amount(bytes);
  return `${items} items${itemBytes ? ` of ${amount(itemBytes)} each` : ""}, and ${amount(bytes)} in all`;
}

function excessOf(value: unknown, { items = 1, itemBytes = Infinity, bytes }: TextLimit): string | undefined {
  const texts = itemsOf(value);
  if (texts.length > items) return `must have at most ${items} items, not ${texts.length}`;
  const encoder = new TextEncoder();
  let total = 0;
  for (const text of texts) {
    const { length } = encoder.encode(text);
    total += length;
    if (length > itemBytes) return `must have no item of over ${amount(itemBytes)}`;
    if (total > bytes) return `must be at most ${amount(bytes)}${items > 1 ? " in all" : ""}`;
  }
  return undefined;
}

/** A refinement for a build's or a run's settings: `BuildOverrides.superRefine(withinTextLimits)`. */
export function withinTextLimits(settings: object, context: z.RefinementCtx): void {
  for (const [key, value] of Object.entries(settings)) {
    const limit = ALL_SETTINGS[key]?.limit;
    const message = limit && excessOf(value, limit);
    if (message) context.addIssue({ code: "custom", path: [key], message });
  }
}
