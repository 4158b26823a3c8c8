// Clones of a saved machine must not repeat each other's random numbers.

import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { newPath } from "../compile.ts";
import { PATIENCE, probeImage, startQemu } from "./qemu.ts";

const RANDOM = /^random (\d+) (\w{32})$/;
const NO_SEED = /no RDRAND/;
/** Time is a count of instructions, so two clones have nothing to differ by but what a test gives them. */
const LOCKSTEP = ["-icount", "shift=0,sleep=off", "-rtc", "clock=vm"];

/** Saves a running machine, and gives the second whole line of each of two clones. The first may predate the save. */
async function linesOfClones(network: boolean, args: string[]): Promise<string[]> {
  const [image, saved] = [await probeImage("random", network), newPath("saved")];
  const original = await startQemu(image, args);
  await original.matches(RANDOM);
  await original.ask("migrate", { uri: `exec:cat > ${saved}.part && mv ${saved}.part ${saved}` });
  await expect.poll(() => original.ask("query-migrate"), PATIENCE).toMatchObject({ status: "completed" });
  await expect.poll(() => existsSync(saved), PATIENCE).toBe(true);
  await original.stop();
  const lines = [];
  for (const _ of [1, 2]) {
    const clone = await startQemu(image, [...args, "-incoming", `exec:cat ${saved}`]);
    lines.push((await clone.matches(RANDOM, 2))[1] ?? []);
    await clone.stop();
  }
  expect(lines[0]?.[1], "the count of the line").toBe(lines[1]?.[1]);
  return lines.map(([line = ""]) => line);
}

test.each([
  ["RDRAND alone, on the minimal kernel", false, ["-M", "microvm", "-cpu", "max"]],
  ["the VM generation id alone", true, ["-M", "q35", "-cpu", "qemu64", "-device", "vmgenid"]],
])("clones differ by %s", async (_, network, args) => {
  const [first, second] = await linesOfClones(network, [...args, ...LOCKSTEP]);
  expect(first).not.toBe(second);
});

test("clones in lockstep with neither are alike, so those tests can fail", async () => {
  const [first, second] = await linesOfClones(true, ["-M", "q35", "-cpu", "qemu64", ...LOCKSTEP]);
  expect(first).toBe(second);
});

test.each([
  [["-M", "microvm"], true],
  [["-M", "microvm", "-device", "virtio-rng-device"], false],
  [["-M", "q35", "-device", "virtio-rng-pci"], false],
])("with no RDRAND and %j, that the seed is weak is %s", async (args, isWeak) => {
  const machine = await startQemu(await probeImage("random", true), [...args, "-cpu", "qemu64"]);
  await machine.matches(RANDOM);
  expect(machine.lines.some((line) => NO_SEED.test(line))).toBe(isWeak);
});
