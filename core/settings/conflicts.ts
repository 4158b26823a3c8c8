/** Settings that are each valid, and cannot be stated together. */
import type { z } from "zod";
import { ALL_SETTINGS } from "./index.ts";

/** A refinement for settings that are stated in one place: a request, a command line or a unikiln.yaml. */
export function withoutConflicts(stated: object, context: Pick<z.RefinementCtx, "addIssue">): void {
  for (const { name, message } of conflictsIn(stated))
    context.addIssue({ code: "custom", path: [name], message });
}

/** Each message starts with "must". */
export function conflictsIn(stated: object): { name: string; message: string }[] {
  return Object.entries(stated).flatMap(([name, value]) => {
    const message = value !== undefined && ALL_SETTINGS[name]?.conflict?.(value, { settings: { ...stated } });
    return message ? [{ name, message }] : [];
  });
}
