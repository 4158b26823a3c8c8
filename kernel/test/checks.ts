// Tests made of C checks. Each check must pass on Linux, which makes it the right answer, and on the unikernel.

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { RunImageOptions } from "../../runner/index.ts";
import { sourcesIn } from "./compile.ts";
import { runChecks } from "./run.ts";

/** One C file. */
export interface Area {
  area: string;
  path: string;
  titles: string[];
  /** Whether the minimal kernel has all that it needs. */
  isMinimal: boolean;
}

export function areasIn(folder: string): Area[] {
  return sourcesIn(folder).map((path) => {
    const source = readFileSync(path, "utf8");
    const area = basename(path, ".c");
    const titles = [...source.matchAll(/^CHECK\((\w+)\)/gm)].map(([, name]) => `${area} ${name}`);
    return { area, path, titles, isMinimal: !/harness\/(sockets|processes|tracing|uring)\.h/.test(source) };
  });
}

/** Adds a test for each area, all served by one run of the image that `prepare` makes. */
export function testAreas(areas: Area[], prepare: () => Promise<RunImageOptions>): void {
  let results = new Map<string, string>();
  beforeAll(async () => {
    results = await runChecks(await prepare());
  }, 900_000);

  test.each(areas)("$area", ({ titles }) => {
    expect(titles).not.toEqual([]);
    const failed = titles.filter((title) => results.get(title) !== "ok");
    expect(failed.map((title) => `${title}: ${results.get(title) ?? "did not run"}`)).toEqual([]);
  });
}
