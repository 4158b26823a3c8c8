import { expect, test } from "vitest";
import { readPatterns } from "./ignore.ts";

test.each([
  ["c++", "c++", true],
  ["app/(admin)", "app/(admin)/page.tsx", true],
  ["app/(admin)", "app/admin", false],
  ["a|b", "a", false],
  ["a\\+b", "a+b", true],
  ["**/*.py[co]", "x/y.pyc", true],
])("the pattern %s and the path %s: ignored is %s", (pattern, path, isIgnored) => {
  expect(readPatterns([pattern])(path)).toBe(isIgnored);
});

test("too many patterns are refused, and so is one that cannot be read", () => {
  expect(() => readPatterns(Array(2001).fill("a"))).toThrow("may have 2000 patterns");
  expect(readPatterns([...Array(2000).fill("a"), "", "# comment"])("a")).toBe(true);
  expect(() => readPatterns(["a["])("a")).toThrow('Close each "["');
});
