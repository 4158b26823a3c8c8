import { describe, test } from "vitest";
import * as applications from "./applications.ts";
import { TARGETS } from "./run.ts";

describe.each(TARGETS)("on %s", (target) => {
  test.each(Object.entries(applications))("%s works", (_name, body) => body(target), 900_000);
});
