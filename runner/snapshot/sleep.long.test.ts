import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chmodSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { busyboxLayers, startRegistry } from "../../builder/test/containers.ts";
import { runChecked, startChild } from "../../host/child.ts";
import { cliPath, packageRoot, volumeToolPath } from "../../host/paths.ts";
import { isRoot } from "../../host/sandbox.ts";
import { runImage } from "../index.ts";
import { freePort, visit, whileServing } from "../test/clients.ts";
import { childrenOf, folder, imageOf, PORT, program } from "../test/fixtures.ts";
import { createVolume } from "../volumes/manage.ts";

const PATIENCE = { timeout: 30_000, interval: 5 };
const options = { image: "", sleepAfterSeconds: 0.1, memoryMib: 64 };

const hypervisors = () => childrenOf(process.pid).filter(({ command }) => command.startsWith("qemu"));
const asleep = (state) => expect.poll(() => [state.isAsleep, hypervisors()], PATIENCE).toEqual([true, []]);

beforeAll(async () => {
  options.image = await imageOf({ path: program("visits") });
});

test("no request is lost or repeated, whether it comes during the save, the sleep or the waking", async () => {
  const seen = [];
  const outcome = await whileServing(options, async ({ port, state }) => {
    let descriptors = 0;
    for (const delayMs of [0, 2, 5, 10, 20, 50, 300]) {
      await expect.poll(() => state.isAsleep, PATIENCE).toBe(true);
      const late = [0, 1, 30, 80].map((more) => sleep(delayMs + more).then(() => visit(port)));
      seen.push(...(await Promise.all(late)).map(({ visits }) => visits));
      descriptors ||= readdirSync("/proc/self/fd").length;
    }
    expect(readdirSync("/proc/self/fd").length).toBeLessThan(descriptors + 6);
    await asleep(state);
  });
  expect(seen.toSorted((a, b) => a - b)).toEqual(seen.map((_, index) => index + 1));
  // The stop woke it, and no line of its output was lost.
  const lines = ["listening", ...seen.map((_, index) => `visit ${index + 1}`)];
  expect(outcome).toMatchObject({ status: 7, console: `${lines.join("\n")}\n` });
});

test("a client that is connected keeps it awake, and a sleep does not hold its clock back, on two vCPUs", async () => {
  await whileServing({ ...options, cpus: 2 }, async ({ port, state }) => {
    await asleep(state);
    await sleep(3000);
    const [startSeconds, socket] = [Math.floor(Date.now() / 1000), connect(port, "127.0.0.1")];
    await expect.poll(() => state.isAsleep, PATIENCE).toBe(false);
    await sleep(1000);
    expect(state).toEqual({ isAsleep: false, sleeps: 1 });
    expect((await visit(port, socket)).time).toBeGreaterThanOrEqual(startSeconds);
  });
});

test("a datagram wakes it, and is answered", async () => {
  const [image, port] = [await imageOf({ path: program("udp-echo") }), await freePort()];
  const forwards = [{ host: port, guest: 7000, protocol: "udp" }];
  await whileServing({ ...options, image, forwards }, async ({ state }) => {
    await asleep(state);
    const socket = createSocket("udp4");
    socket.send("x", port, "127.0.0.1");
    const [reply] = await once(socket, "message", { signal: AbortSignal.timeout(PATIENCE.timeout) });
    socket.close();
    expect(`${reply}`).toBe("x");
  });
});

test("a volume has what was written before a sleep, stays locked, and is clean after a stop", async () => {
  const [source, cut] = ["data.ext4", "cut.ext4"].map((name) => join(folder, name));
  await createVolume(source, 8);
  const run = { ...options, args: ["/data/visits"], volumes: [{ source, path: "/data" }] };
  await whileServing(run, async ({ port, state }) => {
    await expect.poll(() => visit(port), PATIENCE).toMatchObject({ size: 1 });
    await asleep(state);
    await runChecked(["cp", source, cut]);
    await expect(runImage({ ...run, sleepAfterSeconds: undefined })).rejects.toThrow(/in use/);
    expect(await visit(port)).toMatchObject({ size: 2 });
    await asleep(state);
  });
  expect(await runChecked([volumeToolPath, source, "check"])).toBe("clean\n");
  const afterCut = { ...run, volumes: [{ source: cut, path: "/data" }] };
  await whileServing(afterCut, ({ port }) =>
    expect.poll(() => visit(port), PATIENCE).toMatchObject({ visits: 1, size: 2 }),
  );
});

test("a connection of its own outlasts a sleep, and is reset after a restore before it is used", async () => {
  const server = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  const [{ port: peer }, file] = [server.address(), join(folder, "pool.snapshot")];
  const reach = { hostPorts: [{ port: peer }] };
  await whileServing({ ...options, reach, env: { PEER: `${peer}` } }, async ({ port, state }) => {
    for (const _ of [1, 2]) {
      await asleep(state);
      expect(await visit(port)).toMatchObject({ peer: 1 });
    }
  });
  await runChecked([
    cliPath,
    "snapshot",
    options.image,
    "-o",
    file,
    `--host-port=${peer}`,
    `--env=PEER=${peer}`,
  ]);
  await whileServing({ image: file, reach }, ({ port }) =>
    expect.poll(() => visit(port), { timeout: 5000 }).toMatchObject({ peer: 0 }),
  );
  server.close();
});

test("the time limit counts a sleep too", async () => {
  const run = whileServing({ ...options, timeoutSeconds: 2 }, () => sleep(3000));
  await expect(run).rejects.toThrow("did not end in 2 s");
  expect(childrenOf(process.pid)).toEqual([]);
});

test.each([
  [{}, "publish a port"],
  [{ target: "linux", forwards: [{ host: 1, guest: 1 }] }, "Only a program on the unikernel"],
])("%j is refused", (more, words) => expect(runImage({ ...options, ...more })).rejects.toThrow(words));

test("saving, restoring and sleeping need no root", async ({ skip }) => {
  skip(!isRoot, "needs root, to become another user; the other tests have just run without it");
  const [port, view] = [await freePort(), join(folder, "view")];
  chmodSync(folder, 0o755);
  mkdirSync(view);
  // Private mounts give an ordinary user what one has on a usual machine: a home, the package, Node and a usable tun.
  const script = `
    set -e; mount -t tmpfs -o mode=777 none "$1"; cd "$1"; export HOME="$1"
    mkdir package; mount --bind "$2" package
    touch node; mount --bind "$3" node
    cp -a /dev/net/tun tun; chmod 666 tun; mount --bind tun /dev/net/tun
    unikiln="setpriv --reuid=65532 --regid=65532 --clear-groups ./node package/dist/js/cli/main.js"
    $unikiln snapshot "$4" -o saved --memory 64
    exec $unikiln run saved --sleep-after 0.1 -p "$5"`;
  const args = [view, packageRoot, process.execPath, options.image, `${port}:${PORT}`];
  const env = { PATH: "/usr/bin:/bin", UNIKILN_ACCELERATOR: "tcg" };
  const command = ["unshare", "--mount", "sh", "-c", script, "sh", ...args];
  const child = startChild(command, { env, stdout: "ignore", stderr: "inherit", timeoutMs: 100_000 });
  await expect.poll(() => visit(port), { timeout: 60_000 }).toMatchObject({ secret: "" });
  const { visits } = await visit(port);
  const started = () => childrenOf(child.pid).map((it) => it.command);
  await expect.poll(started, PATIENCE).not.toContainEqual(expect.stringMatching(/^qemu/));
  expect(await visit(port)).toMatchObject({ visits: visits + 1 });
  expect(await child.stop("SIGINT", 30_000)).toMatchObject({ exitCode: 7 });
});

/** BusyBox's web server, with a health check. */
async function webServer() {
  const [registry, context] = [await startRegistry(), join(folder, "context")];
  const lines = [
    `FROM ${await registry.push("base", await busyboxLayers())}`,
    "HEALTHCHECK --interval=1s CMD test -s /tmp/index.html",
    `CMD ${JSON.stringify(["sh", "-c", `echo $GREETING >/tmp/index.html; exec httpd -f -p ${PORT} -h /tmp`])}`,
  ];
  mkdirSync(context);
  writeFileSync(join(context, "Dockerfile"), lines.join("\n"));
  return imageOf({ path: context }).finally(() => registry.stop());
}

test("a named guest sleeps between its health checks, and a client, `exec` or `stop` wakes it", async () => {
  const [port, env] = [await freePort(), { ...process.env, UNIKILN_HOME: join(folder, "home") }];
  const cli = (...args) => runChecked([cliPath, ...args], { env, timeoutMs: 100_000 });
  const file = join(folder, "web.snapshot");
  await cli("snapshot", await webServer(), "-o", file, "--env", "GREETING=hello", "--memory", "64");
  const flags = ["-d", "--name", "nap", "--timeout", "200", "--sleep-after", "3", "-p", `${port}:${PORT}`];
  expect(await cli("run", file, ...flags)).toBe("nap\n");
  const shownAsleep = () => expect.poll(() => cli("ps"), PATIENCE).toMatch(/Up .*\(healthy\) \(asleep\)/);
  try {
    await shownAsleep();
    await sleep(1500);
    expect(await cli("ps")).toContain("(asleep)");
    expect(await cli("exec", "nap", "sh", "-c", "sleep 4; echo $GREETING")).toBe("hello\n");
    await shownAsleep();
    const socket = connect(port, "127.0.0.1");
    socket.write("GET / HTTP/1.0\r\n\r\n");
    expect(await text(socket)).toMatch(/\r\n\r\nhello\n$/);
    await shownAsleep();
  } finally {
    await cli("stop", "nap");
  }
  expect(await cli("ps", "-a")).toContain("Exited (143)");
});
