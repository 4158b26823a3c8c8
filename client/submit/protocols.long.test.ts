/** The suites of pgbench, memcaslap and h2load through a real service. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { startService, type TestService } from "../../cli/test/service.ts";

let service: TestService;
beforeAll(async () => {
  service = await startService();
});
afterAll(() => service?.stop());

test.each([
  ["memcached", "memcached"],
  ["nginx-h2", "http2"],
  ["go-grpc", "grpc"],
  ["postgres", "postgres"],
])("catalog:%s is counted by the %s suite", { timeout: 1_200_000 }, async (entry, suite) => {
  const flags = "--measure instructions --targets unikernel --pairs 6 --timeout 180 --json".split(" ");
  const { exitCode, stdout, stderr } = await service.unikiln(["submit", `catalog:${entry}`, ...flags]);
  expect(exitCode, stderr).toBe(0);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ suite, metrics: { 0: { name: "instructions" } } });
  expect(result.metrics[0].samples.unikernel).toHaveLength(6);
});
