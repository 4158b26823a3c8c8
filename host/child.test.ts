import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { drain, firstOutput, runChecked, runChild, startChild } from "./child.ts";
import { packageRoot } from "./paths.ts";

function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

const WAIT = { timeout: 20_000 };

test("passes arguments, input, outputs and status as they are", async () => {
  const script = 'cat; echo "$1" >&2; exit 3';
  const finished = await runChild(["sh", "-c", script, "sh", "$HOME; *"], { input: "é\n" });
  expect(finished).toEqual({
    exitCode: 3,
    signal: null,
    timedOut: false,
    stdout: "é\n",
    stderr: "$HOME; *\n",
  });
});

test("a missing program or folder is a failure, not a hang", async () => {
  await expect(runChecked(["no-such-program"])).rejects.toThrow(/status 127: .*not found/);
  expect(await runChild(["true"], { cwd: "/no/such/folder" })).toMatchObject({ exitCode: 127 });
});

test("a deadline or an abort kills the child", async () => {
  expect(await runChild(["sleep", "600"], { timeoutMs: 50 })).toMatchObject({
    timedOut: true,
    signal: "SIGKILL",
  });
  await expect(runChild(["sleep", "600"], { signal: AbortSignal.timeout(50) })).rejects.toThrow("aborted");
});

test("a child that ignores the request to stop is killed", async () => {
  const child = startChild(["sh", "-c", "trap '' TERM; echo; sleep 600"]);
  expect(await firstOutput(child, 20_000)).toBe(true);
  expect(await child.stop("SIGTERM", 50)).toMatchObject({ signal: "SIGKILL" });
});

test("what a child leaves running ends with it", async () => {
  const orphan = Number(await runChecked(["sh", "-c", "sleep 600 & echo $!"]));
  expect(orphan).toBeGreaterThan(1);
  await expect.poll(() => isAlive(orphan), WAIT).toBe(false);
});

test("children and grandchildren end when their parent is killed", async () => {
  const script = `
    const { startChild } = await import(process.argv[1]);
    startChild(["sh", "-c", "sleep 600 & echo $$ $!; wait"], { stdout: "inherit" });`;
  const module = join(packageRoot, "dist/js/host/child.js");
  const parent = startChild([process.execPath, "--input-type=module", "-e", script, module]);
  const pids = String(await once(parent.stdout, "data"))
    .trim()
    .split(" ");
  expect(pids.map(isAlive)).toEqual([true, true]);
  await parent.kill();
  await expect.poll(() => pids.map(isAlive), WAIT).toEqual([false, false]);
});

test("only the end of a long output is kept", async () => {
  expect(await drain(startChild(["seq", "200000"]).stdout, 14)).toBe("199999\n200000\n");
});
