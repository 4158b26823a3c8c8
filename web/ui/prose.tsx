import type { ReactNode } from "react";

/** A message from the service, with what it puts between backticks set as code. All of it stays text. */
export function Prose({ text }: { text: string }): ReactNode {
  return Array.from(text.matchAll(/`([^`]+)`|[^`]+|`/g), ({ 0: part, 1: code, index }) =>
    code ? <code key={index}>{code}</code> : part,
  );
}
