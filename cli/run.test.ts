import { copyFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { firstOutput, runChild, startChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { isRoot } from "../host/sandbox.ts";
import { childrenOf, expectGone, imageOf, PORT, program, subject, TARGETS } from "../runner/test/fixtures.ts";
import { asOrdinaryUser, freePort, newUser, shellImage, timeoutMs } from "./test/guests.ts";

const { feeding, succeeds } = newUser();

/** Starts `unikiln run`, and waits for the program's first line. */
async function serving(image, ...flags) {
  const child = startChild([cliPath, "run", image, ...flags], { timeoutMs });
  let errors = "";
  child.stderr.on("data", (chunk) => {
    errors += chunk;
  });
  await expect.poll(() => errors, { timeout: timeoutMs }).toContain("mode ");
  return child;
}

test("standard output is the program's, byte for byte", async () => {
  const child = startChild([cliPath, "run", await subject("flood", "300")], { timeoutMs });
  const [stdout, stderr] = await Promise.all([buffer(child.stdout), text(child.stderr)]);
  expect([...stdout]).toEqual(Array.from({ length: 300 }, (_, index) => index % 251));
  expect([stderr, (await child.exited).exitCode]).toEqual([expect.stringContaining("mode flood\n"), 0]);
});

test.each([
  [["exit", "200"], 200, "mode exit"],
  [["crash"], 139, "killed by SIGSEGV"],
])("the status of %j is %i", async (args, exitCode, words) => {
  const finished = await runChild([cliPath, "run", await subject(...args)], { timeoutMs });
  expect(finished).toMatchObject({ exitCode, stdout: "", stderr: expect.stringContaining(words) });
});

test.each(TARGETS)("standard input reaches the program on %s", async (target) => {
  const finished = await feeding("a\nb\n", "run", await shellImage(), "--target", target, "--", "wc", "-l");
  expect(finished).toMatchObject({ exitCode: 0, stdout: "2\n", stderr: "" });
});

test("a guest in the background takes a command, and a stop", async () => {
  await succeeds("run", "-d", "--name", "idle", await shellImage(), "--", "sleep", "100");
  expect(await succeeds("exec", "idle", "cat", "/proc/2/cmdline")).toContain("sleep");
  await succeeds("stop", "idle");
  expect(await succeeds("ps", "-a")).toContain("Exited (143)");
});

test("-p carries both directions, a greeting and a half-close; Ctrl-C ends everything", async () => {
  const port = await freePort();
  const child = await serving(await subject("serve-count"), "-p", `${port}:${PORT}`);
  const exchange = () => text(connect(port, "127.0.0.1").end(Buffer.alloc(1_000_000))).catch(String);
  await expect.poll(exchange, { timeout: 60_000 }).toBe("counting\n1000000\n");

  const started = childrenOf(child.pid);
  expect(await child.stop("SIGINT", timeoutMs)).toMatchObject({ exitCode: 143 });
  await expectGone(started);
});

test("Ctrl-C lets the program end in its own way, and with its own status", async () => {
  const child = startChild([cliPath, "run", await imageOf({ path: program("stopping") })], { timeoutMs });
  expect(await firstOutput(child, timeoutMs)).toBe(true);
  const [said, exit] = await Promise.all([text(child.stdout), child.stop("SIGINT", timeoutMs)]);
  expect([said, exit.exitCode]).toEqual(["signal 15\n", 7]);
});

test("no QEMU outlives a runner that is killed", async () => {
  const child = await serving(await subject("hang"));
  const started = childrenOf(child.pid);
  expect(started.map(({ command }) => command)).toContainEqual(expect.stringMatching(/^qemu/));
  await child.kill();
  await expectGone(started);
});

test("a reader that goes away ends the run, as it would a pipeline", async () => {
  const child = startChild([cliPath, "run", await subject("flood", "999999999999")], { timeoutMs });
  expect(await firstOutput(child, timeoutMs)).toBe(true);
  child.stdout.destroy();
  expect(await child.exited).toMatchObject({ exitCode: 141 });
});

test.each([
  ["-p", "8080", "HOST:GUEST"],
  ["-p", "0:99999", "1 to 65535"],
  ["--memory", "lots", "512M or 1GiB"],
  ["--target", "bsd", "unikernel, linux"],
])("%s %s is refused", async (flag, value, words) => {
  const { exitCode, stderr } = await runChild([cliPath, "run", "image", flag, value], { timeoutMs });
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining(words)]);
});

test("it needs no root", async ({ skip }) => {
  skip(!isRoot, "needs root, to become another user; the other tests have just run without it");
  const home = scratch();
  copyFileSync(await subject("exit", "7"), join(home, "app.img"));
  const env = { PATH: "/usr/bin:/bin" };
  const finished = await runChild(asOrdinaryUser(home, [], ["run", "app.img"]), { env, timeoutMs });
  expect(finished).toMatchObject({ exitCode: 7, stderr: expect.stringContaining("mode exit") });
});
