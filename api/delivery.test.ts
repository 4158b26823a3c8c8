/** The workers' shared loop, on real BullMQ, under faults. */
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Queue } from "bullmq";
import { expect, test, vi } from "vitest";
import { startApi } from "./index.ts";
import {
  buildReaches,
  built,
  eventually,
  finishedBuild,
  gate,
  HELLO,
  MEASURED,
  RESULT,
  runReaches,
  untilAborted,
} from "./test/jobs.ts";
import { type Stack, shareServers, startStack, whileDown } from "./test/stack.ts";

shareServers();

const health = async ({ url }: Stack) => (await fetch(`${url}/healthz`)).json();

test("one request builds and then runs, and each worker gets just what was asked for", async () => {
  const stack = await startStack();
  const seen: unknown[] = [];
  await stack.startWorker("build", async ({ input, files, settings }, job) => {
    const paths = await Promise.all(
      [input, ...files].map((item) => ("file" in item ? job.fetch(item.file) : "")),
    );
    seen.push(settings, files[0]?.path);
    return built(job, paths.map((path) => readFileSync(path)).join("+"));
  });
  await stack.startWorker("run", async ({ image, settings }, job) => {
    seen.push(settings, readFileSync(await job.fetch(image), "utf8"));
    return MEASURED;
  });

  const upload = async (name: string) => (await stack.client.upload(new Blob([name]), { name })).id;
  const files = [{ upload: await upload("page"), path: "/www/index.html" }];
  const { id, state } = await stack.client.createRun({
    build: { input: { upload: await upload("server") }, files, settings: { args: ["-v"] } },
    settings: { port: 9000 },
  });
  expect(state).toBe("waiting");
  const run = await stack.client.waitForRun(id);

  expect(seen).toEqual([{ args: ["-v"] }, "/www/index.html", { port: 9000, path: "/ready" }, "server+page"]);
  expect(run).toMatchObject({ state: "succeeded", build: { name: "server", files, image: { size: 11 } } });
  expect(await stack.client.getResult(id)).toEqual(RESULT);
  expect(await (await stack.fetch(stack.client.imageUrl(run.build.id))).text()).toBe("server+page");
  expect(readdirSync(stack.scratch)).toEqual([]);
});

test("Redis holds only ids, and repeated or made-up deliveries do nothing", async () => {
  const stack = await startStack();
  const { id } = await stack.client.createBuild(HELLO);
  const queue = new Queue("build", { connection: stack.redis });
  await eventually(async () => expect((await queue.getWaiting()).map((job) => job.data)).toEqual([{ id }]));
  for (const data of [{ id }, { id }, { id: randomUUID() }, { id: "../x" }, { id }])
    await queue.add("build", data);

  const work = vi.fn((_task, job) => built(job));
  await Promise.all([stack.startWorker("build", work), stack.startWorker("build", work)]);
  await buildReaches(stack, id, { state: "succeeded", attempt: 1 });
  await eventually(async () => expect(await queue.getJobCountByTypes("waiting", "active")).toBe(0));
  expect(work).toHaveBeenCalledOnce();
  await queue.close();
});

test("jobs survive a wiped Redis, whether queued or in hand", async () => {
  const stack = await startStack();
  const finish = gate();
  await stack.startWorker("build", (_task, job) => finish.opened.then(() => built(job)));
  const [inHand, queued] = [await stack.client.createBuild(HELLO), await stack.client.createBuild(HELLO)];
  await buildReaches(stack, inHand.id, { state: "running" });
  await eventually(async () => expect(await stack.redis.llen("bull:build:wait")).toBe(1));
  await stack.redis.flushall();
  finish.open();
  for (const { id } of [inHand, queued]) await buildReaches(stack, id, { state: "succeeded", attempt: 1 });
});

test("while Redis is down jobs are accepted, and they run when it is back", async () => {
  const stack = await startStack();
  await stack.startWorker("build", (_task, job) => built(job));
  await buildReaches(stack, (await stack.client.createBuild(HELLO)).id, { state: "succeeded" });
  let id = "";
  await whileDown("redis", async () => {
    ({ id } = await stack.client.createBuild(HELLO));
    expect(await health(stack)).toMatchObject({ status: 503, code: "unavailable" });
  });
  await buildReaches(stack, id, { state: "succeeded", attempt: 1 });
  expect(await health(stack)).toMatchObject({ status: "ok" });
});

test("a job that ends while PostgreSQL is down is reported when it is back", async () => {
  const stack = await startStack();
  const finish = gate();
  await stack.startWorker("build", (_task, job) => finish.opened.then(() => built(job)));
  await stack.startWorker("run", async () => MEASURED);
  const { id } = await stack.client.createRun({ build: HELLO });
  const ended = stack.client.waitForRun(id);
  await runReaches(stack, id, { build: { state: "running" } });
  await whileDown("postgres", async () => {
    finish.open();
    await expect(stack.client.listRuns()).rejects.toMatchObject({ code: "unavailable" });
  });
  expect(await ended).toMatchObject({ state: "succeeded", build: { attempt: 1 } });
});

test("a cancelled job stops, and a worker that shuts down hands its job on", async () => {
  const stack = await startStack();
  const first = await stack.startWorker("build", (_task, job) => untilAborted(job));
  const [cancelled, handedOn] = [
    await stack.client.createBuild(HELLO),
    await stack.client.createBuild(HELLO),
  ];
  await buildReaches(stack, cancelled.id, { state: "running" });
  await stack.client.cancelBuild(cancelled.id);
  await buildReaches(stack, cancelled.id, { state: "cancelled" });

  await buildReaches(stack, handedOn.id, { state: "running" });
  await first.stop();
  expect(await stack.client.getBuild(handedOn.id)).toMatchObject({ state: "queued" });
  await stack.startWorker("build", (_task, job) => built(job));
  await buildReaches(stack, handedOn.id, { state: "succeeded", attempt: 2 });
});

test("a worker that is cut off stops its work by itself, and one that is revoked leaves", async () => {
  const stack = await startStack({ leaseSeconds: 3 });
  const [begun, stopped] = [gate(), gate()];
  const worker = await stack.startWorker("build", (_task, job) => {
    begun.open();
    return untilAborted(job).finally(stopped.open);
  });
  const left = expect(worker.serving).rejects.toMatchObject({ code: "unauthorized" });
  await stack.client.createBuild(HELLO);
  await begun.opened;
  await stack.restartApi(() => stopped.opened);
  await worker.revoke();
  await left;
});

test("a fault in the work, a result that cannot be stored and a damaged blob each fail their job once", async () => {
  const stack = await startStack();
  const build = await finishedBuild(stack);
  const sha256 = (await stack.client.getBuild(build)).image?.sha256 ?? "";
  writeFileSync(join(stack.options.blobFolder, sha256.slice(0, 2), sha256), "damaged");
  await stack.startWorker("run", async ({ image, settings }, job) => {
    if (settings.path === "/throw") throw new TypeError("a detail of the worker's own");
    if (settings.path === "/fetch") await job.fetch(image);
    return { outcome: "measured", result: { ...RESULT, port: Number.NaN } };
  });
  for (const [path, words] of [
    ["/throw", "unexpectedly"],
    ["/nan", "unexpectedly"],
    ["/fetch", "damaged"],
  ] as const) {
    const run = await stack.client.waitForRun(
      (await stack.client.createRun({ build, settings: { path } })).id,
    );
    const error = { code: "internal", message: expect.stringContaining(words) };
    expect(run).toMatchObject({ state: "failed", attempt: 1, error });
  }
});

test("data from a newer version is refused", async () => {
  const stack = await startStack();
  await stack.sql("insert into kysely_migration values ('9999-later', now())");
  await expect(startApi(stack.options)).rejects.toThrow(/newer Unikiln/);
});
