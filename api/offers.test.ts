/** Which runner gets which run. */
import { expect, test } from "vitest";
import type { HypervisorName } from "../core/config.ts";
import { withDatabase } from "./admin.ts";
import { listOfferedHypervisors } from "./store/offers.ts";
import { eventually, finishedBuild, HELLO, MEASURED, runReaches, take } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const offered = ({ options }: Stack) => withDatabase(options.postgres, listOfferedHypervisors);

async function queueRun({ client }: Stack, build: string, hypervisor?: HypervisorName) {
  return (await client.createRun({ build, settings: { hypervisor } })).id;
}

test("a runner gets only the runs that it can serve, and the others hold nothing up", async () => {
  const stack = await startStack();
  const build = await finishedBuild(stack);
  const xen = await stack.enrol("run", "there", ["xen-pvh"]);
  const backlog = [];
  for (let count = 0; count < 5; count++) backlog.push(await queueRun(stack, build, "xen-pvh"));
  const qemu = await stack.enrol("run", "here", ["qemu-q35", "qemu-microvm"]);
  const plain = await queueRun(stack, build);

  expect([(await xen.api.next()).id, (await qemu.api.next()).id]).toEqual([backlog[0], plain]);
  expect(await xen.api.claim(plain)).toEqual({ answer: "gone" });
  await stack.startWorker("run", async () => MEASURED);
  await runReaches(stack, plain, { state: "succeeded" });
  for (const id of backlog) expect(await stack.client.getRun(id)).toMatchObject({ state: "queued" });

  expect(await offered(stack)).toEqual(["qemu-microvm", "qemu-q35", "xen-pvh"]);
  expect((await stack.client.history.getQueue()).workers.at(-1)).toMatchObject({
    machine: "there",
    hypervisors: ["xen-pvh"],
    accelerator: "tcg",
    hardware: "a test",
    connected: true,
  });
});

test("a hypervisor that the input names counts, unless the run names another", async () => {
  const stack = await startStack();
  const runner = await stack.enrol("run", "there", ["qemu-q35"]);
  const { id, build } = await stack.client.createRun({ build: HELLO });
  const attempt = await take((await stack.enrol("build")).api, build.id);
  await attempt.sendImage(import.meta.filename);
  await attempt.report({ outcome: "built", runDefaults: { hypervisor: "qemu-q35" } });
  expect((await runner.api.next()).id).toBe(id);
  await expect(queueRun(stack, build.id, "firecracker")).rejects.toThrow(
    /No runner of this service offers firecracker. Choose from qemu-q35,/,
  );
});

test("a run whose runner has gone says so, once, and starts when one is back", async () => {
  const stack = await startStack();
  const build = await finishedBuild(stack);
  await stack.enrol("run", "there", ["qemu-q35"]);
  const id = await queueRun(stack, build, "qemu-q35");
  const waitsFor = async () => (await stack.client.history.getQueue()).jobs[0]?.waitsFor;
  expect(await waitsFor()).toBeNull();

  await stack.sql(
    "update workers set seen_at = now() - '1h'::interval; update jobs set queued_at = '2000-1-1'",
  );
  expect([await offered(stack), await waitsFor()]).toEqual([[], "a runner that offers qemu-q35"]);
  const remarks = () => stack.sql("select text from log_lines");
  await eventually(async () => expect(await remarks()).not.toEqual([]));
  await stack.startWorker("run", async () => MEASURED);
  await runReaches(stack, id, { state: "succeeded" });
  expect(await remarks()).toEqual([
    { text: expect.stringContaining("a runner that offers qemu-q35, and none") },
  ]);
});

test("deliveries that nobody took are withdrawn when their jobs leave the queue", async () => {
  const stack = await startStack();
  const { id } = await stack.client.createBuild(HELLO);
  await eventually(async () => expect(await stack.redis.llen("bull:build:wait")).toBe(1));
  await stack.client.cancelBuild(id);
  await eventually(async () => expect(await stack.redis.llen("bull:build:wait")).toBe(0));
});
