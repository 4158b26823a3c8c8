// Reads the kernel's table of system calls, and writes it as the end of docs/compatibility.md.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "../../host/paths.ts";
import { table } from "../../runner/report/markdown.ts";

interface Entry {
  names: string[];
  /** What a comment `// Partial: ...` directly above the entry says is missing. */
  gap?: string;
  inMinimal: boolean;
}

function source(name: string): string {
  return readFileSync(join(packageRoot, "kernel", "linux", "src", "syscall", name), "utf8");
}

function entries(): Entry[] {
  const entry = /^(?: *\/\/ Partial: (.*)\n)? *(#\[cfg.*?\]\s+)?((?:__NR_\w+[ |]*)+)\(.*?\) (if \w+ )?=>/gm;
  return [...source("table.rs").matchAll(entry)].map(([, gap, condition, names = "", guard]) => ({
    names: names.match(/(?<=__NR_)\w+/g) ?? [],
    gap,
    inMinimal: !condition && !guard,
  }));
}

function linuxCalls(): string[] {
  return [...source("names.rs").matchAll(/&str = "\\([^"]*)"/g)].flatMap(
    ([, text]) => text?.match(/\w+/g) ?? [],
  );
}

function list(names: string[]): string {
  return names.map((name) => `\`${name}\``).join(", ");
}

function paragraph(names: string[]): string {
  return `${list(names.toSorted())}.`.replace(/(.{1,120})(?: |$)/g, "$1\n").trimEnd();
}

export function callTable(): string {
  const all = entries();
  const namesOf = (chosen: (entry: Entry) => unknown): string[] =>
    all.filter(chosen).flatMap(({ names }) => names);
  const present = new Set(namesOf(() => true));
  const absent = linuxCalls().filter((name) => !present.has(name));
  const partial = all.filter(({ gap }) => gap);
  const sections = [
    `The kernel has ${present.size} of the ${linuxCalls().length} calls that Linux numbers on x86-64.`,
    "### Partial",
    table(
      ["Call", "What is missing"],
      partial.map(({ names, gap = "" }) => [list(names), gap]),
    ),
    "### Absent",
    "These return `ENOSYS`.",
    paragraph(absent),
    "### Absent only from the minimal kernel",
    paragraph(namesOf(({ inMinimal }) => !inMinimal)),
    "### With no known gap",
    paragraph(namesOf(({ gap }) => !gap)),
  ];
  return `${sections.join("\n\n")}\n`;
}
