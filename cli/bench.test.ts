import { expect, test } from "vitest";
import { Result } from "../core/result.ts";
import { formatResult } from "../core/result-text.ts";
import { runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { folder, imageOf, program } from "../runner/test/fixtures.ts";

function bench(...args) {
  return runChild([cliPath, "bench", ...args], { timeoutMs: 240_000 });
}

test("--json prints one result and nothing else, and no secret", { timeout: 300_000 }, async () => {
  const flags = [
    "--suite",
    "run",
    "--measure",
    "time",
    "--pairs",
    "6",
    "--env",
    "TOKEN=hunter2",
    "--env",
    "OTHER=1",
    "--json",
  ];
  const { exitCode, stdout, stderr } = await bench(program("subject"), ...flags, "--", "secret");
  expect(exitCode, stderr).toBe(0);
  expect(stdout + stderr).not.toContain("hunter2");

  const result = Result.parse(JSON.parse(stdout));
  expect(result.metrics[0]).toMatchObject({ name: "wall_time", unit: "ms", better: "lower" });
  expect(result.raw.filter(({ console }) => console.includes("token [secret]"))).toHaveLength(12);
  expect(result.differences).toBeUndefined();

  const text = formatResult(result);
  expect(text).toMatch(/^Median +Unikernel +Linux +Speed-up +95% interval +Verdict$/m);
  // Another test file may be using the cores, and then the row has no verdict.
  expect(text).toMatch(
    result.metrics[1].hindered
      ? /^Time from launch to program start( +[\d.,]+ m?s){2}$/m
      : /^Time from launch to program start( +[\d.,]+ m?s){2} +[\d.]+× +[\d.]+× to [\d.]+× +\w+$/m,
  );
  if (result.metrics[1].hindered) expect(text).toContain("Run again on an idle machine");
  expect(text).toContain(result.environment.accelerator.toUpperCase());
});

test("--matrix has a row for each hypervisor that is offered", async () => {
  const { exitCode, stdout, stderr } = await bench(
    "catalog:hello",
    "--matrix",
    "--suite",
    "boot",
    "--targets",
    "unikernel",
    "--measure",
    "time",
  );
  expect(exitCode, stderr).toBe(0);
  expect(stdout).toMatch(/^Time from launch to program start\nMedian +Unikernel /);
  expect(stdout).toMatch(/^QEMU emulated +[\d.,]+ m?s /m);
  expect(stdout).toContain("QEMU emulated: Measured under emulation");
});

test("an image that is already built is measured as it is", async () => {
  const image = await imageOf({ catalog: "hello" });
  const flags = ["--suite", "run", "--targets", "unikernel", "--pairs", "6", "--measure", "instructions"];
  const { exitCode, stdout, stderr } = await bench(image, ...flags);
  expect([exitCode, stderr]).toEqual([0, expect.not.stringContaining("Built")]);
  expect(stdout).toMatch(/^Instructions to run the program: [\d,]+ on the unikernel/);
  expect((await bench(image, "--", "other")).stderr).toContain("is an image already");
});

test("a failure shows the console and the reason", async () => {
  const { exitCode, stdout, stderr } = await bench(program("subject"), "--json", "--", "exit", "3");
  expect([exitCode, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/mode exit\n.*exited with status 3/s);
});

test.each([
  ["--pairs", "7", "must be even"],
  ["--pairs", "4", "6 or more"],
  ["--targets", "linux,linux", "each target once"],
  ["--targets", "linux,bsd", "unikernel"],
  ["--hypervisor", "xen-pvh", "cannot run xen-pvh. Run it in Xen's control domain"],
  ["--suite", "ftp", "boot, restore, run, http"],
  ["--path", "index.html", "start with '/'"],
])("%s %s is refused", async (flag, value, words) => {
  const { exitCode, stderr } = await bench("catalog:hello", flag, value);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(words)]);
});

test.each([
  ["bench catalog:hello --path /a --path=/b", "--path takes one value, and was given twice"],
  ["build catalog:hello -o a.img --output b.img", "--output takes one value"],
  ["admin token --email a@example.com --email b@example.com", "--email takes one value"],
  ["bench catalog:hello -H Accept:a -H accept:b", "accept was given twice"],
])("%s is refused", async (line, words) => {
  const { exitCode, stderr } = await runChild([cliPath, ...line.split(" ")], { cwd: folder });
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(words)]);
});

test.each([
  ["--pairs 7 --fail-on-regression", "must be even"],
  ["--base /no/such/file", "/no/such/file"],
  ["--base catalog:hello --noise", "cannot be used with"],
  ["--matrix --fail-on-inconclusive", "--matrix has no gate"],
])("in a gate, %s exits 2, which no regression does", async (flags, words) => {
  const { exitCode, stderr } = await bench("catalog:hello", ...flags.split(" "));
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining(words)]);
});
