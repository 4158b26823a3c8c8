import type { ReactNode } from "react";

/** A moment in the reader's own time zone and format. */
export function Time({ at }: { at: string }): ReactNode {
  const text = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return <time dateTime={at}>{text}</time>;
}
