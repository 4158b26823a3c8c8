import { expect, test } from "vitest";
import { ask, LINK_LOCAL, program, runBeside, serverOn, usage, withServer } from "./serving.ts";

test("serves 100,000 connections from Linux and then one more, with no leak", { timeout: 600_000 }, () =>
  withServer(async (guest) => {
    const before = await usage(guest);
    const after = [];
    for (let run = 0; run < 5; run++) {
      await ask(guest, "p", [50, 400]);
      after.push(await usage(guest));
    }
    await ask(guest, "p");
    expect(after.map(({ descriptors }) => descriptors)).toEqual(Array(5).fill(before.descriptors));
    // The first runs fill the table of TIME_WAIT. The least that the heap hands out is 24 bytes.
    const [, second, , , last] = after.map(({ freeBytes }) => freeBytes);
    expect((Number(second) - Number(last)) / 60_000).toBeLessThan(12);
  }),
);

test.each([1, 2])("with %i CPUs, takes 5,000 connects, large replies and malformed packets", async (cpus) =>
  withServer(
    async (guest) => {
      await ask(guest, "p", [5000, 1]);
      await ask(guest, "b", [4, 2]);
      await ask(guest, "b", [4, 2], LINK_LOCAL);
      for (const seed of ["1", "2", "3"]) {
        await runBeside(guest, [await program("malformed"), "tap0", seed, "10000"]);
        await ask(guest, "p");
      }
      await ask(guest, "p", [1, 1], LINK_LOCAL);
    },
    await serverOn(cpus),
  ),
);

test("serves one connection after another among 15,000 idle ones, which all still answer", () =>
  withServer(async (guest) => {
    const before = await usage(guest);
    await ask(guest, "p", [1, 200, 15_000]);
    expect((await usage(guest)).descriptors).toBe(before.descriptors);
  }));
