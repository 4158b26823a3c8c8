/** A test that makes networks and mounts does so in namespaces of its own, which end with it. That takes root. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runChild } from "../../host/child.ts";
import { packageRoot } from "../../host/paths.ts";
import { isRoot } from "../../host/sandbox.ts";

const MARK = "UNIKILN_TEST_FOLDER";
const UNSHARE = ["unshare", "--net", "--mount", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"];

export const shell = (script: string): string => execFileSync("sh", ["-ec", script], { encoding: "utf8" });

/**
 * Declares a file's only test. Vitest runs `file` again inside, where `body` gets an empty folder and a network with
 * nothing but loopback. `prepare` runs outside, and what it returns is added to the environment inside.
 */
export function isolatedTest(
  { file, name, timeout }: { file: string; name: string; timeout: number },
  body: (folder: string) => Promise<void>,
  prepare: (folder: string) => Promise<NodeJS.ProcessEnv> = async () => ({}),
): void {
  const given = process.env[MARK];
  if (given) return void test(name, { timeout }, () => body(given));
  test(name, { timeout: 2 * timeout }, async ({ skip }) => {
    skip(!isRoot, "needs root");
    const folder = mkdtempSync(join(tmpdir(), "unikiln-isolated-"));
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }), 300_000);
    const env = { ...process.env, ...(await prepare(folder)), [MARK]: folder, NO_COLOR: "1" };
    // The shell stays, as process 1, to reap orphans.
    const script = 'ip link set lo up && mount -t tmpfs none /dev/shm && "$@"; exit $?';
    const vitest = [join(packageRoot, "node_modules", ".bin", "vitest"), "run", "--reporter=dot", file];
    const { exitCode, stdout, stderr } = await runChild([...UNSHARE, "sh", "-c", script, "sh", ...vitest], {
      cwd: packageRoot,
      env,
      timeoutMs: timeout + 60_000,
    });
    expect(exitCode, stdout + stderr).toBe(0);
    expect(stdout).toMatch(/Tests +1 passed/);
    process.stdout.write(stdout.match(/^Figures: .*\n/gm)?.join("") ?? "");
  });
}
