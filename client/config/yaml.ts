// Parses a user's YAML, in a time that grows no faster than its size. Every scalar stays the text that was typed.

import { type Document, isScalar, LineCounter, type Node, parseDocument, visit } from "yaml";
import type { UnikilnError } from "../../core/errors.ts";

/** The library searches the whole document for each alias's anchor. */
const MAX_ALIASES = 100;
const MAX_DEPTH = 16;
/** The longest list that a setting may be is that of a router's routes. */
const MAX_ITEMS = 1024;

type Refuse = (reason: string) => UnikilnError;

/** Checks the limits, and that keys are unique. The library's own check of that compares every pair of keys. */
function checkShape(document: Document, lines: LineCounter, refuse: Refuse): void {
  const lineOf = (node: Node): number => lines.linePos(node.range?.[0] ?? 0).line;
  let aliases = 0;
  visit(document, {
    Alias(_, node) {
      if (++aliases > MAX_ALIASES)
        throw refuse(`there are over ${MAX_ALIASES} aliases by line ${lineOf(node)}. Write some values out`);
    },
    Collection(_, node, ancestors) {
      const where = `the list or mapping at line ${lineOf(node)}`;
      if (node.items.length > MAX_ITEMS)
        throw refuse(`${where} has ${node.items.length} items, which is too many. Leave some out`);
      if (ancestors.filter((ancestor) => "items" in ancestor).length >= MAX_DEPTH)
        throw refuse(`${where} is nested over ${MAX_DEPTH} deep. Check its indentation and brackets`);
      const seen = new Set<unknown>();
      for (const item of node.items) {
        const { key } = item as { key?: unknown };
        if (!isScalar(key)) continue;
        if (seen.has(key.value))
          throw refuse(`a key is not unique at line ${lineOf(key)}. Remove one of the two`);
        seen.add(key.value);
      }
    },
  });
}

export function parseYaml(source: string, refuse: Refuse): unknown {
  // Text pasted from a web page has these, and they look like the spaces that YAML needs.
  const pasted = source.split("\n").findIndex((line) => /^ *(-|\w+:)?\u00a0/.test(line));
  if (pasted >= 0)
    throw refuse(`line ${pasted + 1} has a no-break space. Type an ordinary space in its place`);
  const lineCounter = new LineCounter();
  const document = parseDocument(source, {
    schema: "failsafe",
    merge: true,
    logLevel: "error",
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  });
  const problem = document.errors[0] ?? document.warnings[0];
  if (problem?.code === "MULTIPLE_DOCS")
    throw refuse("there is more than one document. Remove the second '---'");
  if (problem) {
    const { line, col } = lineCounter.linePos(problem.pos[0]);
    throw refuse(`${problem.message.slice(0, 200)} at line ${line}, column ${col}. Correct the YAML there`);
  }
  checkShape(document, lineCounter, refuse);
  try {
    return document.toJS() || {};
  } catch (error) {
    if (/alias count/.test(String(error)))
      throw refuse("aliases repeat a value too often. Write some values out");
    throw refuse(`${(error as Error).message}. Put a value that starts with '*' in quotes`);
  }
}
