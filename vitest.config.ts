import { defineConfig } from "vitest/config";
import { unitTests } from "./scripts/lib/unit-tests.mjs";

/** `npm run test:long` runs the `*.long.test.ts` files, which `npm test` has no time for. */
const LONG = "**/*.long.test.ts";
const isLong = process.env.UNIKILN_TESTS === "long";

/** These need a verdict from real guests, and a guest whose core is in use gives none. They run last, one by one. */
const ALONE = ["deploy/up/way-through.test.ts", "web/run/benchmark.test.ts"];
/** `npm run check` runs only these. */
const UNIT = unitTests(import.meta.dirname);
const NOT_SOURCE = ["**/node_modules/**", "**/target/**", "dist/**", "**/.next/**"];

// Guests are emulated and servers are real, so few files run at once and deadlines are generous.
function project(
  name: string,
  groupOrder: number,
  maxWorkers: number,
  include: string[],
  exclude: string[] = [],
) {
  const files = { include, exclude: [...NOT_SOURCE, ...exclude] };
  return {
    test: {
      name,
      ...files,
      maxWorkers,
      sequence: { groupOrder },
      testTimeout: 120_000,
      hookTimeout: 180_000,
    },
  };
}

export default defineConfig({
  test: {
    projects: isLong
      ? [project("long", 0, 1, [LONG])]
      : [
          project("unit", 0, 3, UNIT),
          project("together", 0, 3, ["**/*.test.ts"], [LONG, ...UNIT, ...ALONE]),
          project("alone", 1, 1, ALONE),
        ],
  },
});
