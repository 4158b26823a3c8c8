// The wall clock under emulation, where the RTC is all that tells of a pause.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { probeImage, startQemu } from "./qemu.ts";

const TIME = /^time (\d+) (\d+)$/;
const PAUSE_MS = 3000;
/** The RTC counts whole seconds. */
const TOLERANCE_MS = 1000;

test("the wall clock is right after a pause", async () => {
  const machine = await startQemu(await probeImage("time", false), ["-M", "microvm,rtc=on", "-cpu", "max"]);
  await machine.matches(TIME);
  await machine.ask("stop");
  await sleep(PAUSE_MS);
  const [before, resumedAt] = [(await machine.matches(TIME)).length, Date.now()];
  await machine.ask("cont");
  // The first line may tell of a reading from before the pause.
  const [, ...readings] = (await machine.matches(TIME, before + 2))[before + 1] ?? [];
  expect(readings).toHaveLength(2);
  for (const reading of readings.map(Number)) {
    expect(reading).toBeGreaterThan(resumedAt - TOLERANCE_MS);
    expect(reading).toBeLessThan(Date.now() + TOLERANCE_MS);
  }
});
