/** How a load of the user's own fails, is limited and is counted, with real guests. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { onThisMachine, withSandboxOf } from "../index.ts";
import { failureOf, folder, imageOf } from "../test/fixtures.ts";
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
