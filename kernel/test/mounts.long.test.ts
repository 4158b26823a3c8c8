/** The test of kernel/fs that `cargo test` leaves out, since it mounts on the host, in a namespace of its own. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { runChecked } from "../../host/child.ts";
import { packageRoot } from "../../host/paths.ts";
import { isRoot } from "../../host/sandbox.ts";

test("random operations across mounts agree with Linux", { timeout: 900_000 }, async ({ skip }) => {
  skip(!isRoot, "needs root");
  const command = [
    "cargo",
    "test",
    "--locked",
    "--package=unikiln-fs",
    "--test=filesystem",
    "--",
    "--ignored",
  ];
  expect(await runChecked(command, { cwd: join(packageRoot, "kernel") })).toContain("1 passed");
});
