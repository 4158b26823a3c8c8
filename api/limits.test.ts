import { expect, test } from "vitest";
import { buildReaches, built, eventually, gate, HELLO, storedFiles, untilAborted } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

test("each limit refuses at once, names its variable, and holds for one project alone", async () => {
  const stack = await startStack({
    limits: { storageMib: 1, memoryMib: 256, unfinishedJobs: 3, requestsPerMinute: 30 },
  });
  const { client } = stack;
  const upload = (fill: number) => client.upload(new Blob([Buffer.alloc(600_000, fill)]), { name: "x" });
  await upload(1);
  await expect(upload(2)).rejects.toThrow(/1 MiB.*UNIKILN_MAX_STORAGE_MIB/);
  expect(storedFiles(stack)).toHaveLength(1);
  await expect(client.createRun({ build: HELLO, settings: { memoryMib: 257 } })).rejects.toThrow(
    /UNIKILN_MAX_MEMORY_MIB/,
  );

  const burst = await Promise.allSettled(Array.from({ length: 8 }, () => client.createBuild(HELLO)));
  expect(burst.filter(({ status }) => status === "fulfilled")).toHaveLength(3);
  await expect(client.createRun({ build: HELLO })).rejects.toThrow(/UNIKILN_MAX_QUEUED_JOBS/);
  await (await stack.account("other@example.com")).client.createRun({ build: HELLO });

  const replies = await Promise.all(Array.from({ length: 30 }, () => fetch(`${stack.url}/api/v1/catalog`)));
  const refused = replies.find(({ ok }) => !ok);
  expect(await refused?.json()).toMatchObject({ status: 429, code: "rate_limited" });
  expect(Number(refused?.headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await fetch(`${stack.url}/healthz`)).status).toBe(200);
});

test("an account creates only so many projects, even in a burst or by handing them on", async () => {
  const stack = await startStack({ limits: { projects: 3 } });
  const { projects } = stack.client;
  const burst = await Promise.allSettled([..."abcdef"].map((name) => projects.create(name)));
  const [first = "", second = "", ...rest] = burst.flatMap((it) =>
    it.status === "fulfilled" ? it.value.name : [],
  );
  expect([second !== "", rest]).toEqual([true, []]);

  const other = await stack.account("other@example.com");
  await projects.setMember(first, { email: "other@example.com", role: "owner" });
  await projects.leave(first);
  await expect(projects.create("more")).rejects.toThrow(/3 projects.*UNIKILN_MAX_PROJECTS/);
  await other.client.projects.create("theirs");
  await other.client.projects.create("theirs-too");
  await projects.delete(second);
  await projects.create("more");
});

test("builds that were queued within the limit on storage cannot pass it with their images", async () => {
  const stack = await startStack({ limits: { storageMib: 1 } });
  await stack.startWorker("build", ({ settings }, job) => built(job, String(settings.args).repeat(600_000)));
  const builds = await Promise.all(
    ["a", "b"].map((fill) => stack.client.createBuild({ ...HELLO, settings: { args: [fill] } })),
  );
  await eventually(async () => {
    const ends = await Promise.all(builds.map(({ id }) => stack.client.getBuild(id)));
    expect(ends.map(({ state, error }) => error?.code ?? state).sort()).toEqual([
      "limit_reached",
      "succeeded",
    ]);
  });
  expect(storedFiles(stack)).toHaveLength(1);
});

test("a job that outlasts its deadline is stopped, and is not tried again", async () => {
  const stack = await startStack({ limits: { jobMinutes: 0.005 } });
  await stack.startWorker("build", (_task, job) => untilAborted(job));
  const { id } = await stack.client.createBuild(HELLO);
  const error = { code: "limit_reached", message: expect.stringContaining("UNIKILN_MAX_JOB_MINUTES") };
  await buildReaches(stack, id, { state: "failed", attempt: 1, error });
});

test("one project's backlog does not hold up another's job", async () => {
  const stack = await startStack();
  const order: unknown[] = [];
  const { open, opened } = gate();
  await stack.startWorker("build", async ({ settings }, job) => {
    order.push(settings.args?.[0]);
    await opened;
    return built(job);
  });
  for (let count = 0; count < 10; count++)
    await stack.client.createBuild({ ...HELLO, settings: { args: ["many"] } });
  const { client } = await stack.account("other@example.com");
  await client.createBuild({ ...HELLO, settings: { args: ["one"] } });
  await eventually(async () => expect((await client.history.getQueue()).queued.build).toBe(10));
  expect(await client.history.getQueue()).toMatchObject({
    workers: [{ busy: true }],
    jobs: [{ state: "queued" }],
  });
  open();
  await eventually(() => expect(order).toContain("one"));
  expect(order.indexOf("one")).toBeLessThan(6);
});
