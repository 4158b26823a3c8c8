// Debian's Docker daemon, unpacked and not installed, in network and mount namespaces of its own.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { drain, runChild, startChild } from "../../host/child.ts";
import { buildFolder, isolateCache, layerOf } from "../test/containers.ts";
import { scratch, unpack } from "../test/fixtures.ts";

isolateCache();

async function startDaemon() {
  const cwd = scratch({ "daemon.json": JSON.stringify({ "deprecated-key-path": "key.json" }) });
  execFileSync("apt-get", ["download", "docker.io", "containerd"], { cwd, stdio: "ignore" });
  for (const name of readdirSync(cwd).filter((each) => each.endsWith(".deb")))
    execFileSync("dpkg", ["-x", name, "."], { cwd });
  vi.stubEnv("PATH", `${cwd}/usr/bin:${cwd}/usr/sbin:${process.env.PATH}`);
  vi.stubEnv("DOCKER_HOST", `unix://${cwd}/socket`);
  vi.stubEnv("UNIKILN_ENGINE", "docker");
  const flags = `-H $DOCKER_HOST --config-file daemon.json --data-root ${cwd}/data --bridge none --iptables=false`;
  const script = `mount -t tmpfs none /run; [ ! -d /etc/docker ] || mount -t tmpfs none /etc/docker; exec dockerd ${flags}`;
  const daemon = startChild(["unshare", "--net", "--mount", "sh", "-ec", script], { cwd, stdout: "ignore" });
  const said = drain(daemon.stderr);
  onTestFinished(() => daemon.stop("SIGTERM", 30_000));
  const ended = daemon.exited.then(async () => Promise.reject(new Error(await said)));
  const answers = async () => (await runChild(["docker", "version"])).exitCode;
  await Promise.race([ended, expect.poll(answers, { timeout: 120_000, interval: 1000 }).toBe(0)]);
}

test("Docker builds the same Dockerfile, and takes uploads only if accepted", { timeout: 400_000 }, async ({
  skip,
}) => {
  skip(process.getuid() !== 0, "needs root");
  await startDaemon();
  const files = {
    "base.tar": await layerOf(),
    ".dockerignore": "ignored\r\n",
    ignored: "",
    Containerfile: `FROM scratch AS first\r\nADD base.tar /\r\nARG WORD\r\nRUN echo $WORD >/word && chown 12 /word\r
FROM first AS wanted\r\nCOPY . /context\r\nUSER 12\r\nCMD cat /word\r\nFROM first\r\nRUN exit 3\r\n`,
  };
  const settings = { target: "wanted", buildArgs: { WORD: "hi" } };
  const image = await buildFolder(files, { settings });
  const root = await unpack(image.path, ["--preserve-owner"]);
  expect(image.manifest).toMatchObject({ args: ["/bin/sh", "-c", "cat /word"], uid: 12 });
  expect([readFileSync(join(root, "word"), "utf8"), statSync(join(root, "word")).uid]).toEqual(["hi\n", 12]);
  expect(readdirSync(join(root, "context"))).toEqual(["Containerfile", "base.tar"]);
  await expect(buildFolder(files)).rejects.toThrow(/^Line 10 of Containerfile failed/);
  await expect(buildFolder(files, { settings, untrusted: true })).rejects.toThrow(
    /UNIKILN_BUILD_UNCONFINED=1/,
  );
  vi.stubEnv("UNIKILN_BUILD_UNCONFINED", "1");
  expect((await buildFolder(files, { settings, untrusted: true })).manifest).toEqual(image.manifest);
});
