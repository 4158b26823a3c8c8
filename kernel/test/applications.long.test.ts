import { describe, test } from "vitest";
import { TargetName } from "../../core/config.ts";
import * as applications from "./applications.ts";

describe.each(TargetName.options)("on %s", (target) => {
  test.each(Object.entries(applications))("%s works", (_name, body) => body(target), 900_000);
});
