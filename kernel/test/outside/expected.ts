// The committed lists of the tests that must pass. expected/SUITE.txt has the release that it was made from, and then
// a test's name on each line.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { testDir } from "../debian.ts";
import type { Suite } from "./suite.ts";

export interface Expected {
  release: string;
  tests: string[];
}

function pathOf(suite: Suite): string {
  return join(testDir, "outside", "expected", `${suite.name}.txt`);
}

export function readExpected(suite: Suite): Expected {
  const [heading = "", ...tests] = readFileSync(pathOf(suite), "utf8").split("\n").filter(Boolean);
  return { release: heading.replace("# ", ""), tests };
}

export function writeExpected(suite: Suite, { release, tests }: Expected): void {
  mkdirSync(dirname(pathOf(suite)), { recursive: true });
  writeFileSync(pathOf(suite), `# ${release}\n${tests.toSorted().join("\n")}\n`);
}
