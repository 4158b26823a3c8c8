// The wall clock under emulation, where the RTC is all that tells of a pause.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { probeImage, startQemu } from "./qemu.ts";

const TIME = /^time (\d+) (\d+)$/;
const PAUSE_MS = 3000;
/** The RTC counts whole seconds. */
const TOLERANCE_MS = 1000;

// The first line after a pause may tell of a reading from before it. A busy program is interrupted only once a second.
test.each([
  ["time", 1],
  ["busy-time", 10],
])("with the probe's %s, the wall clock is right %i lines after a pause", async (what, lines) => {
  const machine = await startQemu(await probeImage(what, false), ["-M", "microvm,rtc=on", "-cpu", "max"]);
  await machine.matches(TIME);
  await machine.ask("stop");
  await sleep(PAUSE_MS);
  const [before, resumedAt] = [(await machine.matches(TIME)).length, Date.now()];
  await machine.ask("cont");
  const [, ...readings] = (await machine.matches(TIME, before + lines + 1))[before + lines] ?? [];
  expect(readings).toHaveLength(2);
  for (const reading of readings.map(Number)) {
    expect(reading).toBeGreaterThan(resumedAt - TOLERANCE_MS);
    expect(reading).toBeLessThan(Date.now() + TOLERANCE_MS);
  }
});
