/** `unikiln up` as a process: starting, refusing to start, stopping, and losing its parts. */
import { appendFileSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { buildReaches, eventually, HELLO, runReaches } from "../../api/test/jobs.ts";
import { type ServiceOptions, startService } from "../../cli/test/service.ts";
import type { NewRun } from "../../core/api.ts";
import { runChild, startChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";
import { allEnd, descendants, findProcess, survivors } from "./test/processes.ts";

const folder = mkdtempSync(join(tmpdir(), "unikiln-up-"));
afterAll(() => rmSync(folder, { recursive: true }));

const QEMU = /^\S*qemu-system-x86_64 /;
/** A server never ends, so this run lasts until something stops it. */
const ENDLESS: NewRun = {
  build: { input: { catalog: "go-http" } },
  settings: { suite: "run", targets: ["linux"], timeoutSeconds: 600 },
};

async function start(options: ServiceOptions) {
  // With no trial boot, the only guest is the run's.
  const service = await startService({ ...options, env: { UNIKILN_ACCELERATOR: "tcg", ...options.env } });
  onTestFinished(async () => void (await service.stop()));
  return service;
}

function up(home: string, args: string[], env = {}) {
  return runChild([cliPath, "up", ...args], {
    env: { ...process.env, ...env, UNIKILN_HOME: home },
    timeoutMs: 100_000,
  });
}

test("however it is stopped, nothing is left running, and the next start takes up the work", async () => {
  // Too long for a socket's address, awkward in a URL or a shell, and closed to every other user.
  const home = join(folder, "long ".repeat(30), `Ünï 'kiln', "$1" #?%20`);
  let service = await start({ home, env: { PGPORT: "1", PGSSLMODE: "require", PGDATA: "/nowhere" } });
  const { id, build } = await service.client.createRun(ENDLESS);
  let attempt = 0;

  for (const signal of ["SIGINT", "SIGKILL", "SIGTERM"] as const) {
    await runReaches(service, id, { state: "running", attempt: ++attempt });
    await findProcess(service.pid, QEMU);
    expect((await fetch(service.url)).status).toBe(200);
    const image = await (await service.fetch(service.client.imageUrl(build.id))).arrayBuffer();
    expect(await service.client.getBuild(build.id)).toMatchObject({
      attempt: 1,
      image: { size: image.byteLength },
    });

    const processes = descendants(service.pid);
    expect((await service.stop(signal)).exitCode).toBe(signal === "SIGKILL" ? null : 0);
    if (signal !== "SIGKILL") {
      expect(survivors(processes).filter((command) => !command.startsWith("/bin/sh"))).toEqual([]);
      expect(readdirSync(join(home, "scratch", "runner"))).toEqual([]);
    }
    await allEnd(processes);
    if (signal !== "SIGTERM") service = await start({ home });
  }
}, 400_000);

test("each part is started again when it dies, and cancelling stops the guest", async () => {
  const service = await start({});
  const { client, pid } = service;
  const { id } = await client.createRun(ENDLESS);
  const firstGuest = await findProcess(pid, QEMU);
  process.kill((await findProcess(pid, /^\S*node .*runner\/worker\.js$/)).pid, "SIGKILL");
  await allEnd([firstGuest]);
  const guest = await findProcess(pid, QEMU);
  expect(await client.getRun(id)).toMatchObject({ state: "running", attempt: 2 });
  expect(service.output()).toMatch(/runner ended with SIGKILL, and will be started again/);

  const heldBack = await client.createBuild(HELLO);
  await client.cancelRun(id);
  const cancelled = await client.waitForRun(id);
  expect([cancelled.state, survivors([guest])]).toEqual(["cancelled", []]);
  await buildReaches(service, heldBack.id, { state: "succeeded" });
  expect((await client.getBuild(heldBack.id)).startedAt).toSatisfy(
    (at) => at >= String(cancelled.finishedAt),
  );

  const parts = [
    /^\S*postgres -D/,
    /^\S*redis-server /,
    /^\S*node .*web-server\.js/,
    /^\S*node .*builder\/worker\.js$/,
  ];
  const killed = await Promise.all(parts.map((pattern) => findProcess(pid, pattern)));
  for (const part of killed) process.kill(part.pid, "SIGKILL");
  await allEnd(killed);
  const after = await eventually(() => client.createBuild(HELLO));
  await buildReaches(service, after.id, { state: "succeeded" });
  await eventually(async () => expect((await fetch(service.url)).status).toBe(200));

  const second = await up(service.home, ["--port", "0"]);
  expect(second).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`(process ${pid}, at ${service.url})`),
  });
  expect((await fetch(`${service.url}/healthz`)).status).toBe(200);
}, 400_000);

test("what it cannot use is refused with the reason, before a database is made", async () => {
  const taken = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void taken.close());
  const { port } = await eventually(() => taken.address() ?? Promise.reject());
  const home = join(folder, "refused");
  writeFileSync(join(folder, "file"), "");

  for (const [reason, ...how] of [
    [/UNIKILN_PUBLIC_URL is.*no path/, home, [], { UNIKILN_PUBLIC_URL: "https://example.com/unikiln" }],
    [/GitHub sign-in needs/, home, [], { UNIKILN_GITHUB_CLIENT_ID: "id" }],
    [/another program is using that port.*--port/, home, ["--port", String(port)]],
    [/from 0 to 65535/, home, ["--port", "70000"]],
    [/UNIKILN_MAX_UPLOAD_MIB is "1G"/, home, [], { UNIKILN_MAX_UPLOAD_MIB: "1G" }],
    [/cannot keep its data in.*UNIKILN_HOME/, join(folder, "file"), []],
  ] as [RegExp, ...Parameters<typeof up>][]) {
    expect(await up(...how)).toMatchObject({
      exitCode: 1,
      stdout: "",
      stderr: expect.stringMatching(reason),
    });
  }
  expect(readdirSync(join(home, "postgres"))).toEqual([]);
});

test("a first start that is interrupted spoils nothing, and a part that cannot start shows its log", async () => {
  const home = join(folder, "interrupted");
  const env = { ...process.env, UNIKILN_HOME: home };
  const first = startChild([cliPath, "up", "--port", "0"], { env, stdout: "ignore", stderr: "ignore" });
  await eventually(() => expect(readdirSync(join(home, "postgres"))).not.toEqual([]));
  const processes = descendants(first.pid);
  expect((await first.stop("SIGINT", 60_000)).exitCode).toBe(0);
  await allEnd(processes);
  await (await start({ home })).stop();

  appendFileSync(join(home, "postgres", "data", "postgresql.conf"), "no_such_setting = 1\n");
  const failed = await up(home, ["--port", "0"]);
  expect(failed).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/postgres ended.*no_such_setting/s),
  });
  expect(existsSync(join(home, "sockets", "redis.sock"))).toBe(false);
});
