/** What becomes of a result: history, links, leaderboards, and in the end deletion. */
import { expect, test } from "vitest";
import { Client } from "../client/index.ts";
import type { NewRun } from "../core/api.ts";
import type { Result } from "../core/result.ts";
import {
  eventually,
  finishedBuild,
  finishedRun,
  HELLO,
  httpResult,
  RESULT,
  storedFiles,
  take,
} from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const MACHINE = { hardware: "none, 1 vCPU, microvm", accelerator: "tcg" } as const;
const TWICE = httpResult({ unikernel: 200, linux: 100 });
const text = async (url: string) => (await fetch(url)).text();

async function list(stack: Stack, request: NewRun, result: Result, title?: string) {
  const { id } = await finishedRun(stack, request, result);
  return { id, ...(await stack.client.publishRun(id, { listed: true, title })) };
}

test("a link shows the figures, and the rest only by choice, until it is withdrawn", async () => {
  const stack = await startStack();
  const { client } = stack;
  const { published } = new Client(stack.url);
  const build = {
    ...HELLO,
    name: "inner name",
    settings: { env: { MODE: "inner" } },
    revision: { branch: "inner" },
  };
  const { id } = await finishedRun(stack, { build, settings: { path: "/inner" } }, TWICE);

  const { slug } = await client.publishRun(id, { title: '=HYPERLINK("x")\x1b[2J' });
  const shared = await published.getRun(slug);
  expect(shared.result.metrics).toEqual(TWICE.metrics);
  expect(JSON.stringify(shared)).not.toMatch(/inner|qemu"\]|hello/);
  for (const part of ["log", "image"] as const)
    expect((await fetch(published.runUrl(slug, part))).status).toBe(404);
  expect(await text(published.runUrl(slug, "samples.csv"))).toContain(
    `\n"'=HYPERLINK(""x"")\ufffd[2J",http,tcg,requests_per_second,1/s,linux,6,100\n`,
  );
  expect(await published.listBoards()).toEqual({ applications: [], kernels: [] });
  expect(await text(client.projects.badgeUrl("default"))).toBe(await text(client.projects.badgeUrl("none")));

  await client.publishRun(id, { listed: true, showSettings: true, showLog: true, showImage: true });
  expect((await published.getRun(slug)).settings).toEqual({ args: [], env: { MODE: "inner" } });
  expect(await text(published.runUrl(slug, "log"))).toBe("a line of the log\n");
  expect(await text(published.runUrl(slug, "image"))).toBe("the image of inner name");
  expect(await text(client.projects.badgeUrl("default"))).toMatch(/>(2\.0|2\.00)× Linux, emulated</);

  await client.unpublishRun(id);
  expect((await client.publishRun(id)).slug).not.toBe(slug);
  await expect(published.getRun(slug)).rejects.toMatchObject({ code: "not_found" });
  expect((await published.listBoards()).applications).toEqual([]);

  await list(stack, { build: HELLO }, httpResult({ unikernel: 1, "<b>": 2, linux: 2 }));
  expect(await text(client.projects.badgeUrl("default"))).toContain("&lt;b&gt;");
});

test("a change that names the publication which it replaces undoes nothing that a colleague has done", async () => {
  const stack = await startStack();
  const { client } = stack;
  const { id } = await finishedRun(stack, { build: HELLO }, TWICE);
  const first = await client.publishRun(id, { showLog: true, replaces: null });
  await expect(client.publishRun(id, { replaces: null })).rejects.toThrow(/has published this run/);

  const second = await client.publishRun(id, { showLog: false, replaces: first });
  await expect(client.publishRun(id, { showLog: true, replaces: first })).rejects.toThrow(/has changed/);
  expect((await client.getRun(id)).publication).toEqual(second);

  await client.unpublishRun(id);
  await expect(client.publishRun(id, { replaces: second })).rejects.toThrow(/has withdrawn/);
  expect((await client.getRun(id)).publication).toBeNull();
  await client.publishRun(id);
  await expect(client.publishRun(id, { replaces: second })).rejects.toMatchObject({ code: "conflict" });
});

test("applications stand by their newest run, tie where intervals overlap, and keep to their own board", async () => {
  const stack = await startStack();
  const enter = (title: string, rate: number, changes = {}) =>
    list(stack, { build: HELLO }, httpResult({ unikernel: rate, linux: 100 }, changes), title);
  await enter("slow", 900);
  const slow = await enter("slow", 50);
  await enter("quick", 300);
  await enter("close", 297);
  await enter("on KVM", 500, { environment: { ...RESULT.environment, accelerator: "kvm" } });
  await enter("in a later suite", 500, { suiteVersion: 2 });
  await expect(enter("tuned", 500, { standard: false })).rejects.toThrow(/standard settings/);
  const nested = { ...httpResult({ unikernel: 1, linux: 1 }).environment, nested: true };
  await expect(enter("nested", 500, { environment: nested })).rejects.toThrow(/was nested/);
  await expect(enter("by its own clock", 500, { suite: "micro" })).rejects.toThrow(/not ranked/);
  await enter("on another processor", 500, { environment: { ...RESULT.environment, hostCpu: "other" } });

  const { published } = new Client(stack.url);
  expect((await published.listBoards()).applications).toHaveLength(4);
  const { entries } = await published.getApplicationBoard({ ...MACHINE, suite: "http", suiteVersion: 1 });
  expect(entries).toMatchObject([
    { title: "quick", rank: 1, tied: true, sizeBytes: 4096 },
    { title: "close", rank: 1, tied: true },
    { title: "slow", rank: 3, tied: false, slug: slow.slug, speedup: expect.closeTo(0.5) },
  ]);
  await expect(list(stack, { build: HELLO }, httpResult({ unikernel: 1, base: 2 }))).rejects.toThrow(
    /no comparison with Linux/,
  );
});

test("kernels are ranked by geometric mean on unchanged workloads, and one that lacks any is not ranked", async () => {
  const catalog = ["go-http", "nginx", "redis"].map((name) => ({ name, description: name }));
  const stack = await startStack({ catalog });
  const of = (name: string, settings = {}) => ({ build: { input: { catalog: name }, settings } });
  await list(
    stack,
    of("go-http"),
    httpResult({ unikernel: 400, linux: 100, native: 999, uploaded: 900 }, { foreign: "uploaded" }),
  );
  await list(stack, of("nginx"), httpResult({ unikernel: 100, linux: 100 }));
  await list(stack, of("nginx", { args: ["--do-less"] }), httpResult({ unikernel: 9000, linux: 100 }));

  const { workloads, entries } = await new Client(stack.url).published.getKernelBoard(MACHINE);
  expect(workloads.slice(0, 2)).toMatchObject([{ name: "go-http" }, { name: "nginx" }]);
  expect(entries).toMatchObject([
    { kernel: "unikernel", project: null, overall: { rank: 1, speedup: expect.closeTo(2) } },
    { kernel: "linux", project: null, overall: { rank: 2, speedup: 1 } },
    { kernel: "uploaded", project: "default", overall: null },
  ]);
  expect(entries[2]?.standings.slice(0, 2)).toEqual([expect.objectContaining({ value: 900 }), null]);
});

test("the boards give the ratio in instructions beside the timed one, and do not rank by it", async () => {
  const stack = await startStack({ catalog: [{ name: "nginx", description: "nginx" }] });
  const request = { build: { input: { catalog: "nginx" } } };
  const [rate, size] = TWICE.metrics;
  const samples = { unikernel: Array(6).fill(20_000), linux: Array(6).fill(30_000) };
  const count = { ...size, name: "instructions", unit: "instructions", samples };
  await list(stack, request, { ...TWICE, metrics: [rate, count, size] });
  await expect(list(stack, request, { ...TWICE, metrics: [count, size] })).rejects.toThrow(/only counted/);

  const { published } = new Client(stack.url);
  const instructions = { speedup: expect.closeTo(1.5) };
  const applications = await published.getApplicationBoard({ ...MACHINE, suite: "http", suiteVersion: 1 });
  expect(applications.entries).toMatchObject([{ speedup: expect.closeTo(2), instructions }]);
  expect((await published.getKernelBoard(MACHINE)).entries).toMatchObject([
    { kernel: "unikernel", instructions },
    { kernel: "linux", instructions: { speedup: 1 } },
  ]);
});

test("a failed run keeps its samples, which are never published or charted", async () => {
  const stack = await startStack();
  const { client } = stack;
  const build = await finishedBuild(stack);
  const { id } = await client.createRun({ build });
  const error = { code: "program_crashed", message: "It crashed." };
  const attempt = await take((await stack.enrol("run", "elsewhere")).api, id);
  await attempt.report({ outcome: "failed", error, partial: TWICE });
  expect(await client.getRun(id)).toMatchObject({
    state: "failed",
    result: null,
    partialResult: { partial: true, metrics: TWICE.metrics },
  });
  await expect(client.publishRun(id, {})).rejects.toMatchObject({ code: "conflict" });
  expect(await client.history.listSeries()).toEqual([]);
});

test("a base is built again beside the new build, and a loss against it is marked in the history", async () => {
  const stack = await startStack();
  const { client } = stack;
  const at = (commit: string, branch: string) => ({ ...HELLO, revision: { commit, branch } });
  const first = await finishedRun(
    stack,
    { build: at("aaaa1111", "main") },
    httpResult({ unikernel: 50, linux: 100 }),
  );
  const second = await finishedRun(
    stack,
    { build: at("bbbb2222", "=cmd"), base: first.build.id },
    httpResult({ unikernel: 25, base: 50 }),
  );
  expect(second.base).toMatchObject({ revision: { commit: "aaaa1111" }, attempt: 1 });
  expect(second.base?.id).not.toBe(first.build.id);
  expect(second.task).toMatchObject({ base: { sha256: second.base?.image?.sha256 } });
  expect((await client.listBuilds({ commit: "AAAA" })).items).toMatchObject([{ id: first.build.id }]);
  expect((await client.listRuns({ branch: "main" })).items).toMatchObject([{ id: first.id }]);

  const [rate, size] = await client.history.listSeries();
  expect([rate, size]).toMatchObject([
    { metric: "requests_per_second", headline: true },
    { headline: false },
  ]);
  const series = String(rate?.id);
  const { items } = await client.history.listPoints({ series });
  expect(items).toMatchObject([
    {
      commit: "bbbb2222",
      value: expect.closeTo(25),
      low: expect.closeTo(24.5),
      high: expect.closeTo(25.5),
      regression: true,
    },
    { commit: "aaaa1111", comparison: { baseline: "linux", verdict: "worse" }, regression: false },
  ]);
  expect((await client.history.listPoints({ series, branch: "main" })).items).toEqual(items.slice(1));
  expect(await (await stack.fetch(client.history.pointsUrl({ series }, "csv"))).text()).toContain(
    ",bbbb2222,'=cmd,25,",
  );

  const third = await client.createRun({ build: second.build.id, base: first.build.id });
  expect(third.state).toBe("waiting");
  const attempt = await take((await stack.enrol("build")).api, String(third.base?.id));
  await attempt.report({ outcome: "failed", error: { code: "unsupported_input", message: "No good." } });
  expect((await client.getRun(third.id)).error?.message).toBe("The base build failed. No good.");
});

test("a repeated key gets the same run, unless that one came to nothing", async () => {
  const stack = await startStack();
  const { client } = stack;
  const create = async (caller = client) =>
    (await caller.createRun({ build: HELLO }, { idempotencyKey: "job 1" })).id;
  const [id = "", ...repeats] = await Promise.all([create(), create(), create()]);
  expect([repeats, (await client.listBuilds()).items.length]).toEqual([[id, id], 1]);
  expect(await create((await stack.account("b@example.com")).client)).not.toBe(id);
  await client.cancelRun(id);
  const retry = await create();
  expect([retry === id, await create()]).toEqual([false, retry]);
});

test("deleting removes the bytes as well, but none that something else needs", async () => {
  const stack = await startStack();
  const { client } = stack;
  const other = (await stack.account("other@example.com")).client;
  const input = async (caller: Client, bytes: string) => ({
    upload: (await caller.upload(new Blob([bytes]), { name: "app" })).id,
  });
  const files = [{ ...(await input(client, "extra")), path: "/extra" }];
  const first = await list(stack, { build: { input: await input(client, "shared"), files } }, TWICE);
  const { build } = await client.getRun(first.id);
  const again = await finishedRun(stack, { build: build.id, base: build.id }, TWICE);
  await other.createRun({ build: { input: await input(other, "shared") } });
  expect(storedFiles(stack)).toHaveLength(3);

  const unfinished = await client.createRun({ build: build.id });
  await expect(client.deleteBuild(build.id)).rejects.toThrow(/Cancel it first/);
  await client.cancelRun(unfinished.id);
  await client.deleteRun(first.id);
  await expect(client.published.getRun(first.slug)).rejects.toMatchObject({ code: "not_found" });
  await client.deleteRun(unfinished.id);
  expect(storedFiles(stack)).toHaveLength(3);
  await client.deleteRun(again.id);
  expect(storedFiles(stack)).toHaveLength(1);
  expect(await client.history.listSeries()).toEqual([]);

  await other.projects.delete("other");
  expect(storedFiles(stack)).toEqual([]);
  expect(
    await stack.sql("select from jobs union all select from uploads union all select from blobs"),
  ).toEqual([]);
});

test("retention spares what is new, published, or may be CI's base", async () => {
  const stack = await startStack();
  const { client } = stack;
  const run = (name: string, revision = {}) =>
    finishedRun(stack, { build: { ...HELLO, name, revision } }, TWICE);
  await run("old");
  await run("old pull request", { commit: "abcd", pullRequest: 1 });
  await run("base", { commit: "abcd", branch: "main" });
  await client.publishRun((await run("published")).id);
  const rerun = await finishedBuild(stack, { ...HELLO, name: "run again" });
  await client.upload(new Blob(["never built"]), { name: "stray" });
  await stack.sql(
    "update jobs set finished_at = now() - interval '31 days'; update uploads set created_at = 'epoch'",
  );
  await finishedRun(stack, { build: rerun }, TWICE);

  await stack.restartApi(undefined, { retentionDays: 30 });
  await eventually(() => expect(storedFiles(stack)).toHaveLength(3));
  expect((await client.listRuns()).items.map(({ build }) => build.name)).toEqual([
    "run again",
    "published",
    "base",
  ]);
});
