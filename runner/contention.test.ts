import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startChild } from "../host/child.ts";
import { pinned, planCpus } from "../host/cpus.ts";
import { whileWatching } from "./contention.ts";
import { saturation } from "./guest/generator.ts";
import { Retakes } from "./retakes.ts";

const cpus = planCpus().guest.slice(-1);
const SPIN = ["timeout", "10", "sh", "-c", "while :; do :; done"];

function start(command: string[]) {
  const child = startChild(pinned(command, cpus));
  onTestFinished(() => child.kill());
  return { offers: () => true, pid: child.pid };
}

test("a busy core disturbs a process that wants it, and not one that sleeps", async () => {
  const worker = start([
    process.execPath,
    "-e",
    "for (const end = Date.now() + 10_000; Date.now() < end; );",
  ]);
  const sleeper = start(["sleep", "10"]);
  start(SPIN);
  await sleep(300);
  const watched = await Promise.all(
    [worker, sleeper].map((it) => whileWatching(it, cpus, () => sleep(1000))),
  );
  expect(watched.map(({ wasDisturbed }) => wasDisturbed)).toEqual([true, false]);
});

test.each([
  [{ own: 0.95, all: 0.95 }, "generator"],
  [{ own: 0.8, all: 1 }, "generator"],
  [{ own: 0.5, all: 1 }, "crowding"],
  [{ own: 0.5, all: 0.7 }, undefined],
  [{ own: 0.02, all: 1 }, undefined],
])("a generator with the usage %o is limited by %s", (usage, hindrance) => {
  expect(saturation(usage)).toBe(hindrance);
});

test.each([
  ["one sample has had three", 8, true, [0, 1, 2, 3, 0], [true, true, true, false, false]],
  ["the run has had its share", 2, true, [0, 0, 0], [true, true, false]],
  ["the cores stay busy", 8, false, [0, 0], [false, false]],
])("retakes end for good when %s", async (_, limit, isQuiet, asked, expected) => {
  const retakes = new Retakes(limit, async () => isQuiet);
  const allowed = [];
  for (const earlier of asked) allowed.push(await retakes.allow(["headline"], earlier));
  expect(allowed).toEqual(expected);
});

test("a sample that nothing disturbed is kept, and giving up on its boot leaves retakes for its work", async () => {
  const retakes = new Retakes(8, async () => true);
  expect(await retakes.allow([], 0)).toBe(false);
  expect(await retakes.allow(["other metric"], 3)).toBe(false);
  expect(await retakes.allow(["headline", "other metric"], 0)).toBe(true);
  expect(retakes.count).toBe(1);
});
