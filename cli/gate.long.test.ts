/** `bench --base` on real boots, of a server whose added work is known from its source. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { median } from "../core/statistics.ts";
import { runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { folder } from "../runner/test/fixtures.ts";
import { buildGateServer } from "./test/gate-server.ts";

const TIMEOUT_MS = 900_000;

const server = (name: string, addedRounds = 0): string => buildGateServer(join(folder, name), addedRounds);

async function gate(program: string, ...flags: string[]) {
  const policy = ["--threshold=1", "--fail-on-regression", "--fail-on-inconclusive"];
  const command = [cliPath, "bench", program, "--base", server("base"), "--measure=instructions", "--json"];
  const { exitCode, stdout, stderr } = await runChild([...command, ...policy, ...flags], {
    timeoutMs: TIMEOUT_MS,
  });
  return { exitCode, stderr, ...JSON.parse(stdout) };
}

test("added work fails the gate, which finds how much it is and where", { timeout: TIMEOUT_MS }, async () => {
  const graph = join(folder, "graph.svg");
  const result = await gate(server("slower", 2500), `--flame-graph=${graph}`);
  expect(result.exitCode, result.stderr).toBe(1);
  const { unikernel, base } = result.metrics[0].samples;
  expect(Math.abs(median(unikernel) - median(base) - 10_000)).toBeLessThan(300);
  expect(result.gate.grown).toContainEqual(expect.objectContaining({ name: "added_work" }));
  expect(readFileSync(graph, "utf8")).toMatch(/<title>added_work \(.*on the base/);
});

test("an equal build passes, and is not profiled", { timeout: TIMEOUT_MS }, async () => {
  const result = await gate(server("equal"));
  expect(result).toMatchObject({ exitCode: 0, gate: { status: "passed", checks: [{ outcome: "cleared" }] } });
  expect(result.profile).toBeUndefined();
});
