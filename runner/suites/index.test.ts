import { expect, test } from "vitest";
import { SUITE_FACTS, SuiteName } from "../../core/suites.ts";
import { SUITES } from "./index.ts";

test("the pages know which suites have no count", () => {
  const names = SuiteName.options;
  expect(names.filter((name) => SUITE_FACTS[name].isUncounted)).toEqual(
    names.filter((name) => !SUITES[name].counting),
  );
});
