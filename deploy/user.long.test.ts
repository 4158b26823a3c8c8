/** Unikiln without root. The device that it needs is a stand-in, seen only in this test's mount namespace. */
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { layerOf } from "../builder/test/containers.ts";
import { startService } from "../cli/test/service.ts";
import { runChecked, runChild } from "../host/child.ts";
import { packageRoot } from "../host/paths.ts";
import { isolatedTest, shell } from "./test/isolated.ts";

const NOBODY = { uid: 65534, gid: 65534 };
const DOCKERFILE = `FROM scratch
ADD base.tar /
RUN mkdir -m 700 /own && chown 12 /own
USER 12
RUN --mount=type=cache,target=/cache,uid=12 echo built >/cache/word && cat /cache/word >/own/word
CMD ["/bin/cat", "/own/word"]
`;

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

    // With a range of ids, Dockerfiles build too, and their cache can be deleted again.
    mkdirSync(join(folder, "app"));
    writeFileSync(join(folder, "app/base.tar"), await layerOf());
    writeFileSync(join(folder, "app/Dockerfile"), DOCKERFILE);
    shell(
      `cd ${folder}; echo nobody:100000:65536 >ids; for kind in uid gid; do mount --bind ids /etc/sub$kind; done`,
    );
    const unikiln = (...args) =>
      runChecked([process.execPath, cli, ...args], { ...NOBODY, cwd: env.HOME, env });
    await unikiln("build", "../app", "-o", "app.img");
    expect(await unikiln("run", "app.img", "--timeout", "60")).toBe("built\n");
    await unikiln("prune");
    expect(readdirSync(join(env.HOME, ".cache/unikiln/builds"))).toEqual([]);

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
