// Points at a Dockerfile's lines, for messages alone. The engine is what reads the file.

import { UnikilnError } from "../../core/errors.ts";
import type { Recipe } from "../container/context.ts";

export interface Instruction {
  line: number;
  text: string;
}

/** Syntax that older engines lack, and how to do without it. */
const NEWER: [pattern: RegExp, name: string, instead: string][] = [
  [
    /^(RUN|COPY|ADD)\s(?:[^"']|"[^"]*"|'[^']*')*?(?<![<(\d])<<-?["']?[A-Za-z_]/i,
    "a here-document",
    "Join the commands with &&, or COPY a file that holds them",
  ],
  [/^(COPY|ADD)\s+(--\S+\s+)*--link\b/i, "--link", "Remove --link, which changes only caching"],
  [/^COPY\s+(--\S+\s+)*--parents\b/i, "--parents", "Copy each folder by its name"],
  [/^(COPY|ADD)\s+(--\S+\s+)*--exclude\b/i, "--exclude", "List those files in .dockerignore"],
  [
    /^ADD\s+(--\S+\s+)*--(checksum|keep-git-dir|unpack)\b/i,
    "this flag of ADD",
    "Download the file in a RUN step",
  ],
  [/^RUN\s+(--\S+\s+)*--(network|security)\b/i, "this flag of RUN", "Remove the flag"],
  [
    /^RUN\s+(--\S+\s+)*--mount=\S*type=secret\S*,env=/i,
    "a secret as a variable",
    "Read it from /run/secrets",
  ],
];
const BUILDKIT_ONLY: (typeof NEWER)[number] = [
  /^(RUN|COPY|ADD)\s+(--\S+\s+)*--(mount|chmod)\b/i,
  "this flag",
  "Install Docker's buildx",
];
const COMPLAINT =
  /only supports|unknown (flag|instruction)|requires BuildKit|secret should have|invalid mount|<</i;

export function instructionsOf(dockerfile: string): Instruction[] {
  const instructions: Instruction[] = [];
  let open: Instruction | undefined;
  for (const [index, raw] of dockerfile.split("\n").entries()) {
    const text = raw.trim();
    if (text === "" || text.startsWith("#")) continue;
    const instruction = open ?? { line: index + 1, text: "" };
    if (!open) instructions.push(instruction);
    instruction.text = (instruction.text + text.replace(/\\$/, " ")).slice(0, 2000);
    open = text.endsWith("\\") ? instruction : undefined;
  }
  return instructions;
}

/** Explains a failure that `said` blames on syntax, if the Dockerfile has some that old engines lack. */
export function findMissingSyntax(
  { dockerfile, label }: Recipe,
  engine: string,
  said: string,
): UnikilnError | undefined {
  if (!COMPLAINT.test(said)) return undefined;
  const table = /BuildKit|unknown flag: mount/i.test(said) ? [...NEWER, BUILDKIT_ONLY] : NEWER;
  for (const { line, text } of instructionsOf(dockerfile)) {
    const [, name, instead] = table.find(([pattern]) => pattern.test(text)) ?? [];
    if (name) {
      return new UnikilnError(
        "build_failed",
        `Line ${line} of ${label} uses ${name}, which the installed ${engine} lacks. ${instead}, or have a newer ${engine} installed.`,
      );
    }
  }
  return undefined;
}
