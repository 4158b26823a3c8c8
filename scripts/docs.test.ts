// The Markdown pages' links lead somewhere, and the source files that they name exist.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { packageRoot } from "../host/paths.ts";
import { sourceFiles } from "./lib/unit-tests.mjs";

const FILES = sourceFiles(packageRoot);
const FOLDERS = [...new Set(FILES.flatMap((path) => (path.includes("/") ? path.split("/", 1) : [])))];
/** A word of code that begins with one of the repository's folders. */
const SOURCE_PATH = new RegExp(`(?<=^|[\\s\`(])(?:${FOLDERS.join("|")})/[\\w./-]*`, "gm");
/** These look like the repository's files, but are built, or are a user's in an example. */
const NOT_SOURCES = ["web/.next", "bin/server"];
const CODE_BLOCK = /^ *```.*?^ *```/gms;

const read = (page: string): string => readFileSync(join(packageRoot, page), "utf8");

/** As GitHub makes them from headings. */
function anchorsOf(page: string): string[] {
  const headings = [
    ...read(page)
      .replace(CODE_BLOCK, "")
      .matchAll(/^#+ (.*)/gm),
  ];
  return headings.map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(packageRoot, target)) && (!anchor || anchorsOf(target).includes(anchor));
}

/** A command may choose test files by the start of their path. */
function isSource(path: string): boolean {
  const isTestFilter = FILES.some((file) => file.startsWith(path) && file.endsWith(".test.ts"));
  return isTestFilter || existsSync(join(packageRoot, path));
}

describe.each(FILES.filter((path) => path.endsWith(".md")))("%s", (page) => {
  const text = read(page);
  const prose = text.replace(CODE_BLOCK, "");

  test("its relative links and anchors resolve", () => {
    const links = [...prose.matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => link);
    expect(links.filter((link) => !resolves(page, link))).toEqual([]);
  });

  test("the source paths that it names exist", () => {
    const code = [...(text.match(CODE_BLOCK) ?? []), ...(prose.match(/`[^`]+`/g) ?? [])].join("\n");
    const paths = (code.match(SOURCE_PATH) ?? []).map((path) => path.replace(/\.$/, ""));
    expect(paths.filter((path) => !isSource(path) && !NOT_SOURCES.includes(path))).toEqual([]);
  });
});
