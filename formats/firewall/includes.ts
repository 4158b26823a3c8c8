// nftables' `include`. Rules travel as one text, so whoever has the files joins them first. A comment marks each
// place where the file changes, and so a message can name a line of the user's own files.

import { includePaths, includesIn } from "../../core/router/includes.ts";

const MARKER = /^# unikiln: line (\d+)(?: of (.+))?$/;
/** As in nftables. */
const MAX_DEPTH = 16;

/** `file` is absent for the main one. */
export interface Place {
  line: number;
  file?: string;
}

/** Paths are relative to the main file's folder. */
export interface RuleFiles {
  /** The files that a path with wildcards stands for, in order, or `undefined` if there is no such file or folder. */
  find(path: string): string[] | undefined;
  read(path: string): string;
}

/** An `include` that leads nowhere stays as it is, and is refused with the rest of what is wrong. */
export function joinIncludes(text: string, files: RuleFiles, file?: string, depth = 0): string {
  const marker = (line: number, name?: string): string =>
    `\n# unikiln: line ${line}${name ? ` of ${name.replace(/\s/g, " ")}` : ""}\n`;
  let [joined, at, line] = ["", 0, 1];
  for (const { name, start, end } of depth < MAX_DEPTH ? includesIn(text) : []) {
    const found = includePaths(name, file).reduce<string[] | undefined>(
      (first, path) => first ?? files.find(path),
      undefined,
    );
    if (!found) continue;
    line += text.slice(at, start).split("\n").length - 1;
    const parts = found.map(
      (path) => marker(1, path) + joinIncludes(files.read(path), files, path, depth + 1),
    );
    joined += text.slice(at, start) + parts.join("") + marker(line, file);
    at = end;
  }
  return joined + text.slice(at);
}

/** Gives the place of a line of the joined text. */
export function placesOf(text: string): (line: number) => Place {
  const markers = (text.includes("# unikiln: ") ? text.split("\n") : []).flatMap((content, index) => {
    const [, line, file] = MARKER.exec(content.trimEnd()) ?? [];
    return line ? [{ from: index + 2, line: Number(line), file }] : [];
  });
  return (at) => {
    const { from = 1, line = 1, file } = markers.findLast((it) => it.from <= at) ?? {};
    return { line: line + at - from, file };
  };
}
