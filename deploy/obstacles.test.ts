import { afterEach, expect, test, vi } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { obstaclesOf } from "./obstacles.ts";

afterEach(() => vi.unstubAllEnvs());

test("a machine that is set up has no obstacle", async () => {
  expect(await obstaclesOf("builder", "runner")).toEqual([]);
});

test("where no namespace can be made, a runner cannot work, and a builder can still build programs", async () => {
  vi.stubEnv("PATH", scratch());
  expect(await obstaclesOf("runner")).toEqual([
    { isFatal: true, message: expect.stringMatching(/^The runner cannot work here\. .*npm run setup/) },
  ]);
  const partial = { isFatal: false, message: expect.stringMatching(/^Some jobs will fail here\./) };
  expect(await obstaclesOf("builder")).toEqual([partial, partial]);
});
