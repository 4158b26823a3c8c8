// What a user is told of a program that lacks something.

import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";
import { compileC, imageOf, sourceDir } from "./compile.ts";

let program = "";
let image = "";

beforeAll(async () => {
  program = await compileC("wanting", [join(sourceDir, "programs", "wanting.c")], "glibc-dynamic");
  image = await imageOf(program);
});

function unikiln(...args: string[]) {
  return runChild([cliPath, ...args], { timeoutMs: 100_000 });
}

const LACKED = "The program made system calls that the unikernel lacks, and got ENOSYS: kexec_load.";

test("a program that ends well is told of a missing call, and of no file", async () => {
  expect(await unikiln("run", image)).toMatchObject({
    exitCode: 0,
    stdout: "done\n",
    stderr: expect.stringMatching(new RegExp(`^[^/]*unikiln: ${LACKED}\\n$`)),
  });
});

test("a failure's report names a missing library, file and call, and nothing routine", async () => {
  const { exitCode, stderr } = await unikiln("run", image, "--env", "TOKEN=sesame", "--env", "FAIL=yes");
  expect(exitCode).toBe(1);
  expect(stderr).toContain(
    `unikiln: The program's last words were “done”. It exited with status 1. ${LACKED}`,
  );
  expect(stderr).toMatch(
    /the image lacks: \/plugins\/absent.so, \S+\/libabsent.so.1 \(and in \d+ other folders\), \/keys\/\[secret\]\.\n$/,
  );
});

test("the last missing file is named, however many came before", async () => {
  const { stderr } = await unikiln("run", image, "--env", "FAIL=yes", "--", "1000");
  expect(stderr).toMatch(/the image lacks: .*\/keys\/none\.\n/);
});

test("--trace prints each call, and leaves standard output alone", async () => {
  const { stdout, stderr } = await unikiln("run", image, "--trace");
  expect(stdout).toBe("done\n");
  expect(stderr).toMatch(/openat\(AT_FDCWD, "\/plugins\/absent.so", .*\) += -1 ENOENT/);
  expect(stderr).toMatch(/write\(1, "done\\n", 5\) += 5\n/);
  expect(stderr).toMatch(/exit_group\(0\)/);
});

test("--trace is refused where it cannot work", async () => {
  const { exitCode, stderr } = await unikiln("run", image, "--trace", "--target", "linux");
  expect({ exitCode, stderr }).toEqual({
    exitCode: 1,
    stderr: expect.stringContaining("Only the unikernel can trace"),
  });
});

test("a benchmark's result carries the report, without secrets", async () => {
  const flags = "--suite run --measure time --targets unikernel --pairs 6 --env TOKEN=sesame --json".split(
    " ",
  );
  const { compatibility } = JSON.parse((await unikiln("bench", program, ...flags)).stdout);
  expect(compatibility).toEqual({
    unimplemented: ["kexec_load"],
    missing: expect.arrayContaining(["/plugins/absent.so", "/keys/[secret]"]),
  });
});
