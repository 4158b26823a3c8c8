/** The workers' routes, called by hand so that each order of events is exact. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { WorkerApi } from "../client/worker/api.ts";
import { MAX_ATTEMPTS_LOST } from "./store/leases.ts";
import { buildReaches, finishedBuild, HELLO, MEASURED, runReaches, take } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const BEAT = { linesBefore: 0, lines: [] };
const FAILURE = { code: "unsupported_input", message: "It is no program." } as const;

const expireLeases = (stack: Stack) =>
  stack.sql("update jobs set lease_expires_at = now() where lease_expires_at is not null");

test("of many claims at once, one is granted", async () => {
  const stack = await startStack();
  const { id } = await stack.client.createBuild(HELLO);
  const workers = await Promise.all(
    ["a", "b", "c", "d", "e"].map((machine) => stack.enrol("build", machine)),
  );
  const claims = await Promise.all([...workers, ...workers].map(({ api }) => api.claim(id)));
  expect(claims.map((claim) => claim.answer).sort()).toEqual([...Array(9).fill("gone"), "granted"]);
});

test("a silent worker loses its job, and what it says later counts for nothing", async () => {
  const stack = await startStack({ leaseSeconds: 1 });
  const { id } = await stack.client.createRun({ build: HELLO });
  const { build } = await stack.client.getRun(id);
  const { api } = await stack.enrol("build");
  const stale = await take(api, build.id);
  await buildReaches(stack, build.id, { state: "queued", attempt: 1 });

  stack.options.leaseSeconds = 60;
  await stack.restartApi();
  const fresh = await take(api, build.id);
  for (const call of [
    () => stale.heartbeat(BEAT),
    () => stale.sendImage(import.meta.filename),
    () => stale.report({ outcome: "failed", error: FAILURE }),
  ]) {
    await expect(call()).rejects.toMatchObject({ code: "conflict" });
  }
  await expect(fresh.report({ outcome: "built", runDefaults: {} })).rejects.toThrow(/image first/);
  await fresh.sendImage(import.meta.filename);
  await fresh.report({ outcome: "built", runDefaults: {} });
  await expect(fresh.report({ outcome: "failed", error: FAILURE })).rejects.toMatchObject({
    code: "conflict",
  });
  expect(await stack.client.getRun(id)).toMatchObject({
    state: "queued",
    build: { state: "succeeded", attempt: 2 },
  });
});

test("a job that keeps losing workers fails, but shutdowns do not count", async () => {
  const stack = await startStack();
  const { id, build } = await stack.client.createRun({ build: HELLO });
  const { api } = await stack.enrol("build");
  for (let count = 0; count < MAX_ATTEMPTS_LOST; count++) {
    await (await take(api, build.id)).report({ outcome: "stopped" });
    await take(api, build.id);
    await expireLeases(stack);
    await buildReaches(stack, build.id, { state: count < MAX_ATTEMPTS_LOST - 1 ? "queued" : "failed" });
  }
  expect(await stack.client.getRun(id)).toMatchObject({ state: "failed", error: { code: "worker_lost" } });
});

test("a key reaches only its own jobs and their files, until it is revoked", async () => {
  const stack = await startStack();
  const mine = await stack.client.upload(new Blob(["mine"]), { name: "mine" });
  const other = await stack.client.upload(new Blob(["other"]), { name: "other" });
  const { id } = await stack.client.createBuild({ input: { upload: mine.id } });
  const [holder, second, runner] = await Promise.all([
    stack.enrol("build"),
    stack.enrol("build"),
    stack.enrol("run"),
  ]);

  for (const key of ["", "wrong"]) {
    await expect(new WorkerApi(stack.url, key).claim(id)).rejects.toMatchObject({ code: "unauthorized" });
  }
  expect(await runner.api.claim(id)).toEqual({ answer: "gone" });
  const attempt = await take(holder.api, id);
  await expect(second.api.attempt(id, 1).heartbeat(BEAT)).rejects.toMatchObject({ code: "conflict" });
  await expect(attempt.report(MEASURED)).rejects.toMatchObject({ code: "invalid_request" });
  const download = ({ sha256, createdAt }: typeof mine) =>
    attempt.download({ sha256, storedAt: createdAt }, join(stack.scratch, "copy"));
  await download(mine);
  await expect(download(other)).rejects.toMatchObject({ code: "not_found" });
  expect(JSON.stringify(await stack.sql("select * from workers"))).not.toContain(holder.key);

  await holder.revoke();
  await expect(attempt.heartbeat(BEAT)).rejects.toMatchObject({ code: "unauthorized" });
  await buildReaches(stack, id, { state: "queued" });
});

test("a run has its machine to itself, and those who wait go in turn", async () => {
  const stack = await startStack();
  const { client } = stack;
  const build = await finishedBuild(stack);
  const newRun = async () => (await client.createRun({ build })).id;
  const newBuild = async () => (await client.createBuild(HELLO)).id;
  const enrol = async (...who: Parameters<Stack["enrol"]>) => (await stack.enrol(...who)).api;
  const [runner, rival, builder] = await Promise.all([enrol("run"), enrol("run"), enrol("build")]);
  const [nextRun, nextBuild] = [await newRun(), await newBuild()];
  const busy = { answer: "busy" };

  const running = await take(runner, await newRun());
  await take(await enrol("run", "another machine"), await newRun());
  expect(await builder.claim(nextBuild)).toEqual(busy);
  expect(await rival.claim(nextRun)).toEqual(busy);

  await running.report(MEASURED);
  expect(await rival.claim(nextRun)).toEqual(busy);
  const building = await take(builder, nextBuild);
  expect(await rival.claim(nextRun)).toEqual(busy);

  await building.report({ outcome: "failed", error: FAILURE });
  expect(await builder.claim(await newBuild())).toEqual(busy);
  await take(rival, nextRun);
});

test("a cancelled run holds its machine until its worker has stopped or is lost", async () => {
  const stack = await startStack();
  const { client } = stack;
  const build = await finishedBuild(stack);
  const [first, second] = [await client.createRun({ build }), await client.createRun({ build })];
  const [one, two] = await Promise.all([stack.enrol("run"), stack.enrol("run")]);

  const attempt = await take(one.api, first.id);
  expect(await client.cancelRun(first.id)).toMatchObject({ state: "cancelling" });
  expect(await attempt.heartbeat(BEAT)).toEqual({ cancel: true });
  expect(await two.api.claim(second.id)).toEqual({ answer: "busy" });
  await attempt.report(MEASURED);
  expect(await client.cancelRun(first.id)).toMatchObject({ state: "cancelled", result: null });

  await take(two.api, second.id);
  await client.cancelRun(second.id);
  await expireLeases(stack);
  await runReaches(stack, second.id, { state: "cancelled", attempt: 1 });
});

test("runs that wait share their build's end, and take with them only a build made for them alone", async () => {
  const stack = await startStack();
  const { client } = stack;
  const alone = await client.createRun({ build: HELLO });
  expect(await client.cancelRun(alone.id)).toMatchObject({
    state: "cancelled",
    build: { state: "cancelled" },
  });
  await expect(client.createRun({ build: alone.build.id })).rejects.toThrow(/was cancelled/);

  const maker = await client.createRun({ build: HELLO });
  const sharer = await client.createRun({ build: maker.build.id });
  expect(await client.cancelRun(maker.id)).toMatchObject({ build: { state: "queued" } });
  await client.cancelBuild(maker.build.id);
  expect(await client.getRun(sharer.id)).toMatchObject({ state: "cancelled" });

  const { id: build } = await client.createBuild(HELLO);
  expect(await client.cancelRun((await client.createRun({ build })).id)).toMatchObject({
    build: { state: "queued" },
  });
  const doomed = await client.createRun({ build });
  await (await take((await stack.enrol("build")).api, build)).report({ outcome: "failed", error: FAILURE });
  expect(await client.getRun(doomed.id)).toMatchObject({ state: "failed", error: FAILURE });
  await expect(client.getResult(doomed.id)).rejects.toThrow(FAILURE.message);
  await expect(client.cancelRun(doomed.id)).rejects.toMatchObject({ code: "conflict" });
});

test("no run is left waiting when it is made just as its build ends", async () => {
  const stack = await startStack();
  const { id: build } = await stack.client.createBuild(HELLO);
  const attempt = await take((await stack.enrol("build")).api, build);
  await attempt.sendImage(import.meta.filename);
  const some = () => Array.from({ length: 15 }, () => stack.client.createRun({ build }));
  await Promise.all([...some(), attempt.report({ outcome: "built", runDefaults: {} }), ...some()]);
  expect((await stack.client.listRuns({ state: "queued", limit: 100 })).items).toHaveLength(30);
});
