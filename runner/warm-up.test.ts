import { expect, test } from "vitest";
import { findNeeds, findTiming, timingWarnings } from "./warm-up.ts";

const CONNECTIONS = 30;

/** A server whose rate in each second of load is given. */
function serverAt(rateAt: (second: number) => number) {
  const server = {
    seconds: 0,
    async load(seconds: number) {
      let replies = 0;
      for (let count = 0; count < seconds; count++) replies += rateAt(server.seconds++);
      return { speed: replies / seconds, rounds: replies / CONNECTIONS };
    },
  };
  return server;
}

test("a server that is steady at once is watched for 5 s, and gets the least times", async () => {
  const server = serverAt((second) => (second % 2 ? 5150 : 4850));
  expect(await findNeeds(server.load)).toEqual({ warmUpSeconds: 1, windowSeconds: 1, isSteady: true });
  expect(server.seconds).toBe(5);
});

test.each<[string, (second: number) => number, number]>([
  ["climbs for 12 s", (second) => 150 * Math.min(12, second + 1), 12],
  // Node does this under emulation.
  [
    "rests at a tenth of its rate before it jumps",
    (second) => (second < 1 ? 40 : second < 14 ? 150 : 1500),
    17,
  ],
  ["falls for 6 s", (second) => Math.max(1000, 4000 - 500 * second), 7],
])("a server that %s is warmed up past that", async (_, rateAt, warmUpSeconds) => {
  expect(await findNeeds(serverAt(rateAt).load)).toMatchObject({ warmUpSeconds, isSteady: true });
});

test("a slow server gets a window of ten replies for each connection, within a limit", async () => {
  expect(await findNeeds(serverAt(() => 20).load)).toMatchObject({ windowSeconds: 15, isSteady: true });
  expect(await findNeeds(serverAt(() => 2).load)).toMatchObject({ windowSeconds: 60, isSteady: true });
  expect(await findNeeds(serverAt(() => 0).load)).toMatchObject({ windowSeconds: 60, isSteady: false });
});

const SERVERS: Record<string, (second: number) => number> = {
  unikernel: () => 5000,
  linux: () => 50,
  other: (second) => 1000 * 1.05 ** second,
};

function timingOf(targets: string[], settings = {}) {
  return findTiming(targets, 3, settings, (target, search) =>
    search(serverAt(SERVERS[target] ?? Number).load),
  );
}

test("every target gets the longest times, unless the settings give them", async () => {
  expect(await timingOf(["unikernel"])).toEqual({ warmUpSeconds: 1, windowSeconds: 3, unsettled: [] });
  expect(await timingOf(["linux", "unikernel"])).toMatchObject({ windowSeconds: 6 });
  expect(await timingOf(["linux"], { durationSeconds: 2 })).toMatchObject({ windowSeconds: 2 });
  expect(await timingOf(["linux"], { warmUpSeconds: 9 })).toMatchObject({
    warmUpSeconds: 9,
    windowSeconds: 6,
  });
});

test("a rate that never settles is said not to", async () => {
  const timing = await timingOf(["unikernel", "other"]);
  expect(timing).toMatchObject({ warmUpSeconds: 30, unsettled: ["other"] });
  expect(timingWarnings(timing)).toEqual([expect.stringMatching(/^Other: The rate did not become steady/)]);
});
