/** How a load of the user's own fails, is limited and is counted, with real guests. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { runChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";
import { onThisMachine, withSandboxOf } from "../index.ts";
import { failureOf, folder, imageOf, program, TARGETS } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

/** In place of what the catalog entry says. */
const OWN = { suite: undefined, protocol: undefined, port: 6379, metrics: { done: "(\\d+) done" } };

afterEach(() => vi.unstubAllEnvs());

function load(command: string, settings = {}, loadPlace = onThisMachine) {
  return sampleOf("redis", { ...OWN, load: command, ...settings }, { loadPlace });
}

test.each([
  ["echo 5 done; echo broken >&2; exit 3", {}, /failed with status 3.*broken/s],
  ["echo finished", {}, /no match for the metric done.*finished/s],
  ["sleep 600", { timeoutSeconds: 10 }, /did not end in 11 s/],
])("`%s` gives no figure", async (command, settings, words) => {
  expect((await failureOf(load(command, settings))).message).toMatch(words);
});

test("a run that was told of no place for the command does not run it", async () => {
  const settings = { ...OWN, load: "echo 1 done" };
  await expect(sampleOf("redis", settings)).rejects.toThrow(/no files for its load command/);
});

test("instructions are counted for each operation that the command reports", async () => {
  const command = "redis-benchmark -h $UNIKILN_HOST -c 1 -t get -n 1000 -q && echo $SAID done";
  const counts = [];
  for (const said of ["1000", "500"]) {
    vi.stubEnv("SAID", said);
    counts.push(figure(await load(command, { measure: "instructions", operations: "done" }), "instructions"));
  }
  expect(counts[1] / counts[0]).toBeCloseTo(2, 0);
});

test.each([
  [
    "UNIKILN_BUILD_MEMORY",
    "32M",
    "printf -v text %99999999s; read -t 60 <> <(:)",
    /used over 32 MiB of memory/,
  ],
  [
    "UNIKILN_BUILD_PROCESSES",
    "20",
    "for _ in {1..25}; do read -t 60 <> <(:) & done; wait",
    /reached 20 processes/,
  ],
])("a confined command is stopped at %s", async (variable, limit, script, words) => {
  const path = join(folder, "greedy.sh");
  writeFileSync(path, `#!/bin/bash\n${script}\n`);
  const image = await imageOf({ path });
  vi.stubEnv(variable, limit);
  const error = await failureOf(withSandboxOf(image, (place) => load("./greedy.sh", {}, place)));
  expect(error.message).toMatch(words);
});

test("a UDP server is loaded on both targets, by a program whose image has no shell", async () => {
  const input = { path: program("udp-echo") };
  const settings = { ...OWN, load: "./udp-echo $UNIKILN_HOST", port: 7000, udp: true, targets: TARGETS };
  const result = await withSandboxOf(await imageOf(input), (loadPlace) =>
    sampleOf({ input }, settings, { loadPlace }),
  );
  expect(result.metrics[0].samples).toEqual({ unikernel: [200], linux: [200] });
  expect(figure(result, "launch_to_answer")).toBeUndefined();
});

test("bench --load-from confines the command, which a shell reads if its image has one", async () => {
  const path = join(folder, "plain.sh");
  writeFileSync(path, `#!/bin/sh\n[ -e ${path} ] && echo 1 seen || echo 0 seen\n`);
  const flags = "catalog:redis --targets unikernel --pairs 6 --json --load-from".split(" ");
  const load = ["--load", "true && ./plain.sh", "--metric", "seen=(\\d) seen"];
  const { exitCode, stdout, stderr } = await runChild([cliPath, "bench", ...flags, path, ...load]);
  expect(exitCode, stderr).toBe(0);
  expect(JSON.parse(stdout).metrics[0].samples).toEqual({ unikernel: Array(6).fill(0) });
});
