/** Unikiln without root. The device that it needs is a stand-in, seen only in this test's mount namespace. */
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startService } from "../cli/test/service.ts";
import { runChild } from "../host/child.ts";
import { packageRoot } from "../host/paths.ts";
import { isolatedTest, shell } from "./test/isolated.ts";

const NOBODY = { uid: 65534, gid: 65534 };

isolatedTest(
  {
    file: import.meta.filename,
    name: "`doctor` names what a user lacks, and the service then runs as that user",
    timeout: 600_000,
  },
  async (folder) => {
    shell(`cd ${folder}; chmod 755 .; mkdir checkout; install -d -o ${NOBODY.uid} home
      mount --bind ${packageRoot} checkout
      mount -t tmpfs -o mode=755 none /dev/net; mknod -m 600 /dev/net/tun c 10 200`);
    const cli = join(folder, "checkout", "bin", "unikiln");
    const env = { PATH: process.env.PATH, HOME: join(folder, "home"), UNIKILN_ACCELERATOR: "tcg" };
    const doctor = (more = {}) =>
      runChild([process.execPath, cli, "doctor"], { ...NOBODY, cwd: "/", env: { ...env, ...more } });

    const lacking = await doctor({ UNIKILN_HOME: join(folder, "closed") });
    expect(lacking.exitCode).toBe(1);
    expect(lacking.stdout).toMatch(/^missing +namespaces +\/dev\/net\/tun cannot be opened.*chmod 666/m);
    expect(lacking.stdout).toMatch(/^warning +home .*may not write/m);
    expect(lacking.stdout).toMatch(/^warning +dockerfiles .*usermod --add-subuids/m);

    shell("chmod 666 /dev/net/tun");
    expect(await doctor()).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^ok +home /m) });
    const { client, stop } = await startService({ ...NOBODY, cli, cwd: "/", env });
    onTestFinished(async () => void (await stop()));
    const { id } = await client.createRun({
      build: { input: { catalog: "go-http" } },
      settings: { suite: "boot", pairs: 6 },
    });
    expect(await client.waitForRun(id)).toMatchObject({
      error: null,
      result: { targets: ["unikernel", "linux"] },
    });
  },
);
