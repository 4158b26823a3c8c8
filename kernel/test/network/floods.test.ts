// A server under floods, on one CPU and on two, where the network has two shards.

import { describe, expect, test } from "vitest";
import { ask, LINK_LOCAL, program, runBeside, serverOn, usage, withServer } from "./serving.ts";

const MIB = 1 << 20;

describe.each([1, 2])("with %i CPUs", (cpus) => {
  test("5,000 half-open connections shut out no client, even when memory is short", async () =>
    withServer(
      async (guest) => {
        await ask(guest, "h");
        await runBeside(guest, [await program("half-open"), "tap0", "5000"]);
        await ask(guest, "p", [10, 2]);
        await ask(guest, "h");
        await runBeside(guest, [await program("half-open"), "tap0", "5000"]);
        await ask(guest, "p", [50, 2]);
        await ask(guest, "b", [2, 1]);
      },
      await serverOn(cpus),
    ));

  test("memory comes back after 5,000 connections and large replies", async () =>
    withServer(
      async (guest) => {
        const before = await usage(guest);
        await ask(guest, "b", [8, 1, 5000], LINK_LOCAL);
        // The connections took over 8 MiB. Their records in TIME_WAIT and the descriptor table stay.
        const kept = async (): Promise<number> => before.freeBytes - (await usage(guest)).freeBytes;
        await expect.poll(kept, { interval: 500, timeout: 30_000 }).toBeLessThan(3 * MIB);
      },
      await serverOn(cpus),
    ));
});
