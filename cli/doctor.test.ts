import { execa } from "execa";
import { expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { cliPath } from "../host/paths.ts";
import { formatFinding } from "./doctor.ts";

const doctor = (args, env) => execa(process.execPath, [cliPath, "doctor", ...args], { env, reject: false });

test("a machine that is set up is ready, and emulation is only a warning", async () => {
  const { exitCode, stdout } = await doctor([], { UNIKILN_ACCELERATOR: "tcg" });
  expect(stdout).toMatch(/^ok +linux +6\.1\..*cloud-amd64/m);
  expect(stdout).toMatch(/^warning +accelerator +Guests are emulated/m);
  expect([stdout.split("\n").at(-1), exitCode]).toEqual(["This machine is ready.", 0]);
});

test("each thing that is missing is named with its remedy", async () => {
  const { exitCode, stdout } = await doctor(["--json"], { PATH: scratch(), UNIKILN_ACCELERATOR: "tcg" });
  const { ready, checks } = JSON.parse(stdout);
  expect([ready, exitCode]).toEqual([false, 1]);
  expect(checks).toContainEqual({
    name: "qemu-system-x86_64",
    status: "missing",
    detail: expect.stringMatching(/npm run setup.*qemu-system-x86\./),
  });
  expect(checks).toContainEqual({
    name: "kernel",
    status: "ok",
    detail: "minimal, network, volumes, full, router, solo5",
  });
});

test("a variable that is set wrongly is a finding, and the columns line up", async () => {
  const { exitCode, stdout } = await doctor([], { UNIKILN_ACCELERATOR: "tcg", UNIKILN_MAX_LOG_MIB: "4M" });
  expect([exitCode, stdout]).toEqual([
    1,
    expect.stringMatching(/^missing +environment +UNIKILN_MAX_LOG_MIB is/m),
  ]);
  const starts = stdout
    .split("\n\n")[0]
    .split("\n")
    .map((line) => /^\S+ +\S+ {2,}/.exec(line)?.[0].length);
  expect(new Set(starts)).toEqual(new Set([34]));
});

test("in a terminal, a long remedy stays in its column and its command stays whole", () => {
  const detail =
    "/dev/net/tun cannot be opened. Run `sudo modprobe tun && sudo chmod`, or give the container that device.";
  expect(formatFinding({ status: "missing", name: "namespaces", detail }, 80).split("\n")).toEqual([
    "missing  namespaces               /dev/net/tun cannot be opened. Run",
    "                                  `sudo modprobe tun && sudo chmod`, or give the",
    "                                  container that device.",
  ]);
});
