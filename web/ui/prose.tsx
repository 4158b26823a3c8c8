import type { ReactNode } from "react";
import { inFormTerms } from "../lib/remedies.ts";

/** A message from the service, in the pages' terms, with what it puts between backticks set as code. All of it stays text. */
export function Prose({ text }: { text: string }): ReactNode {
  return Array.from(inFormTerms(text).matchAll(/`([^`]+)`|[^`]+|`/g), ({ 0: part, 1: code, index }) =>
    code ? <code key={index}>{code}</code> : part,
  );
}
