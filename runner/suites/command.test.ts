/** A load of the user's own against real guests, on this machine and confined. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { onThisMachine, withSandboxOf } from "../index.ts";
import { folder, imageOf } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

const PROBE = join(import.meta.dirname, "../test/load-probe.sh");
const NAMES = ["guest", "companion", "file", "variable", "processes", "capabilities", "filtered", "round"];

afterEach(() => vi.unstubAllEnvs());

async function probe(program: string, loadPlace) {
  const file = join(folder, "runners-own");
  writeFileSync(file, "");
  vi.stubEnv("RUNNERS_OWN", "1");
  const metrics = Object.fromEntries(NAMES.map((name) => [name, `^${name}=(\\d+)`]));
  const settings = { load: `${program} ${file}`, metrics, companions: { redis: {} } };
  const result = await sampleOf(
    "redis",
    { suite: undefined, protocol: undefined, ...settings },
    { loadPlace },
  );
  expect(result).toMatchObject({ suite: "command", standard: false, port: 6379 });
  return Object.fromEntries(NAMES.map((name) => [name, figure(result, name)]));
}

test("on this machine the command has its user's files, and is measured in its second round", async () => {
  expect(await probe(PROBE, onThisMachine)).toMatchObject({
    guest: 1,
    companion: 1,
    file: 1,
    variable: 1,
    round: 2,
  });
});

test("confined, it reaches the guest and nothing else", async () => {
  const seen = await withSandboxOf(await imageOf({ path: PROBE }), (place) =>
    probe("./load-probe.sh", place),
  );
  const nothing = { companion: 0, file: 0, variable: 0, capabilities: 0 };
  expect(seen).toEqual({ guest: 1, ...nothing, processes: 1, filtered: 1, round: 2 });
});
