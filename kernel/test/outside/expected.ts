// The committed lists of the tests that pass on both targets: expected/SUITE.txt, a name on each line.

import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { testDir } from "../debian.ts";
import type { Suite } from "./suite.ts";

function pathOf(suite: Suite): string {
  return join(testDir, "outside", "expected", `${suite.name}.txt`);
}

export function readExpected(suite: Suite): string[] {
  return existsSync(pathOf(suite)) ? readFileSync(pathOf(suite), "utf8").split("\n").filter(Boolean) : [];
}

export function writeExpected(suite: Suite, tests: string[]): void {
  mkdirSync(dirname(pathOf(suite)), { recursive: true });
  writeFileSync(pathOf(suite), `${tests.toSorted().join("\n")}\n`);
}
