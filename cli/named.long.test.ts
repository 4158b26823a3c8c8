/** Guests with names: `run -d`, `ps`, `logs`, `stop`, `start`, `rm`, restarts, health, `exec` and `cp`. */
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { busyboxLayers, isolateCache, startRegistry } from "../builder/test/containers.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { childrenOf, expectGone, imageOf, TARGETS } from "../runner/test/fixtures.ts";
import { eventually, newUser, shellImage } from "./test/guests.ts";

isolateCache();
const { home, env, unikiln, feeding, succeeds, start, stateOf } = newUser();
const shell = await shellImage();
const SERVE = "trap 'echo bye; exit 4' USR1; echo out; echo err >&2; while :; do sleep 1 & wait; done";

let built: Promise<string> | undefined;

/** A service as a Dockerfile describes it, with a user, a stop signal and a health check. */
function service(): Promise<string> {
  const build = async (): Promise<string> => {
    const registry = await startRegistry();
    const base = await registry.push("base", await busyboxLayers());
    const Dockerfile = [
      `FROM ${base}`,
      "RUN mkdir -p /etc /app && echo app:x:1000:1000::/app:/bin/sh >/etc/passwd && chown 1000 /app",
      "USER app\nWORKDIR /app\nENV COLOUR=green\nSTOPSIGNAL SIGUSR1",
      "HEALTHCHECK --interval=1s --retries=2 CMD cat well",
      `CMD ${JSON.stringify(["sh", "-c", SERVE])}`,
    ].join("\n");
    return imageOf({ path: scratch({ Dockerfile }) }).finally(() => registry.stop());
  };
  built ??= build();
  return built;
}

describe.each(TARGETS)("on %s", (target) => {
  const name = `app-${target}`;
  const exec = (...args: string[]) => unikiln("exec", name, ...args);

  test("-d returns with the name, and ps follows the health check", async () => {
    const flags = ["-d", "--name", name, "--target", target, "-e", "TOKEN=hunter2", "--timeout", "600"];
    expect(await succeeds("run", await service(), ...flags)).toBe(`${name}\n`);
    await eventually(() => succeeds("ps")).toMatch(new RegExp(`${name} .* Up .*\\(unhealthy\\)`));
    expect((await stateOf(name)).health.output).toContain("well");
    await succeeds("exec", name, "touch", "well");
    await eventually(() => succeeds("ps")).toMatch(new RegExp(`${name} .* Up .*\\(healthy\\)`));
    expect(await succeeds("ps", "--json")).not.toContain("hunter2");
    expect(fs.statSync(join(env.UNIKILN_HOME, "guests", name)).mode & 0o777).toBe(0o700);
    expect((await unikiln("run", "-d", "--name", name, shell)).stderr).toContain(`unikiln rm ${name}`);
  });

  test("exec runs as the program does, or as it is told, and gives the command's status", async () => {
    const facts = ["sh", "-c", "echo $(id -u) $PWD $COLOUR $TOKEN; echo oops >&2; exit 9"];
    expect(await exec(...facts)).toMatchObject({
      exitCode: 9,
      stdout: "1000 /app green hunter2\n",
      stderr: "oops\n",
    });
    const changed = await unikiln("exec", "-u", "root", "-w", "/tmp", "-e", "COLOUR=red", name, ...facts);
    expect(changed.stdout).toBe("0 /tmp red hunter2\n");
    expect(await exec("nonsense")).toMatchObject({
      exitCode: 127,
      stderr: expect.stringContaining("nonsense"),
    });
    expect((await exec("/etc/passwd")).exitCode).toBe(126);
    expect((await feeding("a\nb\n", "exec", "-i", name, "wc", "-l")).stdout).toBe("2\n");
    expect((await feeding("tty; exit\n", "exec", "-it", name, "sh")).stdout).toContain("/dev/pts/0\r\n");
  });

  test("a command goes when its client is killed, and holds up no other meanwhile", async () => {
    const stuck = start("exec", name, "sh", "-c", "echo started; exec sleep 4321");
    await stuck.says("started");
    await eventually(() => succeeds("exec", name, "ps")).toContain("sleep 4321");
    await stuck.child.kill();
    await eventually(() => succeeds("exec", name, "ps")).not.toContain("sleep 4321");
  });

  test("cp carries a tree in and out, with its modes and links", async () => {
    const tree = scratch({ "big file": randomBytes(1 << 20), "in/é.txt": "text", empty: "" });
    fs.chmodSync(join(tree, "in/é.txt"), 0o751);
    fs.symlinkSync("in/é.txt", join(tree, "link"));
    await succeeds("cp", tree, `${name}:/app/tree`);
    expect(await succeeds("exec", name, "stat", "-c", "%u %a", "tree/in/é.txt")).toBe("1000 751\n");
    await succeeds("cp", `${name}:/app/tree`, name);
    execFileSync("diff", ["-r", "--no-dereference", tree, join(home, name)]);
    expect(await unikiln("cp", `${name}:/absent`, ".")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/\/absent: No such file/),
    });
  });

  test("logs -f follows it to a stop, by its own signal, and start and rm go on from there", async () => {
    const follower = start("logs", "-f", name);
    await follower.says("out");
    expect((await unikiln("rm", name)).stderr).toContain("--force");
    await succeeds("stop", name);
    await follower.child.exited;
    expect(follower.said).toEqual({ stdout: "out\nbye\n", stderr: "err\n" });
    expect(await succeeds("ps")).not.toContain(name);
    expect(await succeeds("ps", "-a")).toContain("Exited (4)");
    expect((await exec("true")).stderr).toContain("is not running");

    await succeeds("start", name);
    await eventually(() => succeeds("logs", name)).toBe("out\nbye\nout\n");
    await succeeds("rm", "-f", name);
    expect(fs.readdirSync(join(env.UNIKILN_HOME, "guests"))).not.toContain(name);
  });

  test("a command takes the place of CMD, and is found on the PATH", async () => {
    expect(await succeeds("run", await service(), "--target", target, "--", "id", "-u")).toBe("1000\n");
  });
});

test("--restart counts its restarts, and a stop ends them", async () => {
  await succeeds("run", "-d", "--name", "twice", "--restart", "on-failure:2", shell, "--", "false");
  await eventually(() => stateOf("twice")).toMatchObject({ phase: "exited", exitStatus: 1, restarts: 2 });
  await succeeds("run", "-d", "--name", "ever", "--restart", "always", shell, "--", "true");
  await eventually(async () => (await stateOf("ever")).restarts).toBeGreaterThan(0);
  await succeeds("stop", "ever");
  expect(await stateOf("ever")).toMatchObject({ phase: "exited" });
});

test("a keeper that is killed takes its guest along, and leaves a name that starts again", async () => {
  const name = (await succeeds("run", "-d", shell, "--", "sleep", "600")).trim();
  const { pid } = await stateOf(name);
  const started = childrenOf(pid);
  process.kill(pid, "SIGKILL");
  await expectGone(started);
  expect(await succeeds("ps", "-a")).toMatch(new RegExp(`${name} .* Dead`));
  await succeeds("restart", name);
  expect(await succeeds("exec", name, "echo", "back")).toBe("back\n");
});

test("a guest that cannot start leaves no name, and --rm leaves none after its end", async () => {
  const failed = await unikiln("run", "-d", "--name", "brief", "absent.img");
  expect(failed).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("absent.img") });
  expect(await succeeds("run", "--name", "brief", "--rm", shell, "--", "echo", "hi")).toBe("hi\n");
  expect(await stateOf("brief")).toBeUndefined();
});
