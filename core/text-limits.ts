/**
 * How much text a new build or run may bring in its settings. The limits are apart from the settings' own schemas,
 * because those also read stored builds and runs, which may be larger.
 */
import type { z } from "zod";

const KIB = 1024;
/** Linux refuses to start a program with a longer argument or variable (MAX_ARG_STRLEN, less the NUL). */
const MAX_STRING_BYTES = 128 * KIB - 1;

export const MAX_PATH_BYTES = 4095;
export const MAX_EXTRA_FILES = 1000;

interface Limit {
  /** For a list or a map: how many items it may hold, and how long each may be. */
  items?: number;
  itemBytes?: number;
  /** All of its text together. */
  bytes: number;
}

const STRINGS: Limit = { items: 1000, itemBytes: MAX_STRING_BYTES, bytes: 256 * KIB };

/** docs/build.md lists the same. The settings that are absent here are bounded by their schemas. */
const LIMITS: Record<string, Limit> = {
  args: STRINGS,
  entrypoint: STRINGS,
  env: STRINGS,
  buildArgs: STRINGS,
  keep: { items: 1000, itemBytes: MAX_PATH_BYTES, bytes: 64 * KIB },
  workdir: { bytes: MAX_PATH_BYTES },
  programPath: { bytes: MAX_PATH_BYTES },
  dockerfile: { bytes: MAX_PATH_BYTES },
  user: { bytes: 255 },
  target: { bytes: 255 },
  path: { bytes: 8 * KIB },
  readyPath: { bytes: 8 * KIB },
  headers: { items: 100, bytes: 64 * KIB },
};

/** A map's item counts as NAME=VALUE. */
function itemsOf(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [String(value ?? "")];
  return Array.isArray(value) ? value.map(String) : Object.entries(value).map((entry) => entry.join("="));
}

function amount(bytes: number): string {
  return bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} bytes`;
}

function excessOf(value: unknown, { items = 1, itemBytes = Infinity, bytes }: Limit): string | undefined {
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
    const message = Object.hasOwn(LIMITS, key) && excessOf(value, LIMITS[key] as Limit);
    if (message) context.addIssue({ code: "custom", path: [key], message });
  }
}
