/** What an operator does: add a worker, drain, watch, back up and restore. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { buildReaches, eventually, HELLO, runReaches } from "../../api/test/jobs.ts";
import { shareServers, startStack } from "../../api/test/stack.ts";
import { startService } from "../../cli/test/service.ts";
import type { RunOverrides } from "../../core/api.ts";
import { startChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";

const folder = mkdtempSync(join(tmpdir(), "unikiln-operations-"));
afterAll(() => rmSync(folder, { recursive: true }));
shareServers();

const QUICK: RunOverrides = { suite: "run", targets: ["unikernel"], pairs: 6 };

test("a builder and a runner do a run with nothing but an address and a key, until that is revoked", async () => {
  const stack = await startStack();
  async function startWorker(name: "builder" | "runner") {
    const { key, revoke } = await stack.enrol(name === "builder" ? "build" : "run", name);
    const env = {
      ...process.env,
      UNIKILN_HOME: join(folder, "node"),
      UNIKILN_WORKER_KEY: key,
      UNIKILN_ACCELERATOR: "tcg",
    };
    const child = startChild([cliPath, name, "--server", stack.url], { env, stdout: "ignore", stderr: 2 });
    onTestFinished(async () => void (await child.stop()));
    return { child, revoke };
  }
  const [builder] = [await startWorker("builder"), await startWorker("runner")];
  const { id } = await stack.client.createRun({ build: HELLO, settings: QUICK });
  expect(await stack.client.waitForRun(id)).toMatchObject({ error: null, result: { suite: "run" } });

  await stack.restartApi();
  await buildReaches(stack, (await stack.client.createBuild(HELLO)).id, { state: "succeeded" });
  await builder.revoke();
  expect((await builder.child.exited).exitCode).toBe(1);
}, 600_000);

test("a drained service starts nothing, and its backup restores to one that carries on", async () => {
  const service = await startService({ env: { UNIKILN_ACCELERATOR: "tcg" } });
  onTestFinished(async () => void (await service.stop()));
  const { client, unikiln } = service;
  const admin = async (...args: string[]) => {
    const { exitCode, stdout, stderr } = await unikiln(["admin", ...args]);
    expect(exitCode, stderr).toBe(0);
    return stdout.trim();
  };
  await client.projects.setSecret("default", "PASSWORD", { value: "open sesame" });
  const { id: build } = await client.createBuild(HELLO);
  await buildReaches(service, build, { state: "succeeded" });
  const image = await (await service.fetch(client.imageUrl(build))).arrayBuffer();

  const key = await admin("enrol", "runner", "--machine", "second");
  const wrongKind = await unikiln(["builder"], {
    UNIKILN_WORKER_KEY: key,
    UNIKILN_HOME: join(folder, "second"),
  });
  expect(wrongKind).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("This key is for run jobs"),
  });
  await admin("revoke", "runner", "--machine", "second");
  expect(await admin("invite", "--email", "guest@example.com")).toContain(
    `${service.url}/sign-up#invitation=`,
  );

  await admin("drain");
  const { id } = await client.createRun({ build, settings: QUICK });
  await eventually(async () =>
    expect((await client.history.getQueue()).workers).toMatchObject([
      {},
      { claimedAt: expect.any(String), busy: false },
    ]),
  );
  expect(await (await service.fetch(`${service.url}/metrics`)).text()).toContain(
    'unikiln_jobs{kind="run",state="queued"} 1',
  );

  const [backup, home] = [join(folder, "backup"), join(folder, "restored")];
  await admin("backup", backup);
  await service.stop();
  const restore = () => unikiln(["admin", "restore", backup], { UNIKILN_HOME: home });
  expect(await restore()).toMatchObject({ exitCode: 0 });
  expect(await restore()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("already has a database"),
  });
  expect((await unikiln(["admin", "drain"], { UNIKILN_HOME: home })).stderr).toContain("No service");

  const restored = await startService({ home, env: { UNIKILN_ACCELERATOR: "tcg" } });
  onTestFinished(async () => void (await restored.stop()));
  expect(restored.claimUrl).toBeUndefined();
  const copy = await (await restored.fetch(restored.client.imageUrl(build))).arrayBuffer();
  expect(Buffer.from(copy).equals(Buffer.from(image))).toBe(true);
  // It would fail if the project's secret could not be opened.
  await runReaches(restored, id, { state: "succeeded" });
}, 600_000);
