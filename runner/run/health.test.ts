import { expect, test } from "vitest";
import { nextHealth, STARTING } from "./health.ts";

/** `+` passes and `-` fails, with two retries. Those before the `|` are in the start period. */
test.each([
  ["|-", "starting"],
  ["|--", "unhealthy"],
  ["---|-", "starting"],
  ["|+-+-", "healthy"],
  ["+--|", "unhealthy"],
  ["|--+", "healthy"],
])("after %s a guest is %s", (checks, status) => {
  let health = STARTING;
  for (const [at, check] of [...checks].entries())
    if (check !== "|")
      health = nextHealth(health, { hasPassed: check === "+", output: "" }, 2, at < checks.indexOf("|"));
  expect(health.status).toBe(status);
});
