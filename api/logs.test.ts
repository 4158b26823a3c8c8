import { expect, test } from "vitest";
import { MAX_LINE_LENGTH, MAX_LINES_PER_HEARTBEAT } from "../core/jobs.ts";
import { MIB, STANDARD_LIMITS } from "./limits.ts";
import { built, eventually, finishedBuild, gate, HELLO, MEASURED, take } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

const MAX_LOG_BYTES = STANDARD_LIMITS.logMib * MIB;

test("a follower sees each line once and live, across a restart of the API", async () => {
  const stack = await startStack();
  const resume = gate();
  const many = Array.from({ length: 1200 }, (_, index) => `line ${index}`);
  await stack.startWorker("build", (_task, job) => {
    job.log("two\nlines");
    return built(job);
  });
  await stack.startWorker("run", async (_task, job) => {
    job.log("before");
    job.progress({ stage: "sampling", done: 1, total: 16 });
    await resume.opened;
    for (const line of many) job.log(line);
    return MEASURED;
  });

  const { id } = await stack.client.createRun({ build: HELLO });
  const lines: string[] = [];
  const states: string[] = [];
  const following = (async () => {
    for await (const { event, data } of stack.client.watchRun(id)) {
      if (event === "log") lines.push(`${data.source}: ${data.text}`);
      else states.push(`${data.state} ${data.progress?.done}`);
    }
  })();
  await eventually(() => expect([lines.at(-1), states.at(-1)]).toEqual(["run: before", "running 1"]));
  await stack.restartApi(async () => resume.open());
  await following;

  expect(lines).toEqual(["build: two", "build: lines", ...["before", ...many].map((line) => `run: ${line}`)]);
  expect(states.at(-1)).toBe("succeeded 1");
  expect(await stack.client.getRun(id)).toMatchObject({ attempt: 1 });
});

test("a repeated heartbeat stores nothing twice, and Last-Event-ID resumes a stream", async () => {
  const stack = await startStack();
  const { id } = await stack.client.createRun({ build: await finishedBuild(stack) });
  const attempt = await take((await stack.enrol("run")).api, id);
  await attempt.heartbeat({ linesBefore: 0, lines: ["a", "b"] });
  await attempt.heartbeat({ linesBefore: 0, lines: ["a", "b", "c\n\nevent: end"] });
  await attempt.heartbeat({ linesBefore: 0, lines: ["a"] });
  await attempt.report(MEASURED);

  const read = async (headers = {}) =>
    (await stack.fetch(`${stack.url}/api/v1/runs/${id}/events`, { headers })).text();
  const names = (text: string) => [...text.matchAll(/^event: (.*)$/gm)].map((match) => match[1]);
  const whole = await read();
  expect(names(whole)).toEqual(["log", "log", "log", "state", "end"]);
  const rest = await read({ "last-event-id": /^id: (\d+)$/m.exec(whole)?.[1] });
  expect(names(rest)).toEqual(["log", "log", "state", "end"]);
  expect(whole.endsWith(rest)).toBe(true);
});

test("a log stops at its limit and says so, and the run goes on", async () => {
  const stack = await startStack();
  await stack.startWorker("run", async (_task, job) => {
    const count = MAX_LOG_BYTES / MAX_LINE_LENGTH + 2 * MAX_LINES_PER_HEARTBEAT;
    for (let line = 0; line < count; line++) job.log("x".repeat(2 * MAX_LINE_LENGTH));
    return MEASURED;
  });
  const { id } = await stack.client.createRun({ build: await finishedBuild(stack) });
  expect(await stack.client.waitForRun(id)).toMatchObject({ state: "succeeded" });
  const log = await (await stack.fetch(stack.client.logUrl(id))).text();
  expect(log.length).toBeLessThan(MAX_LOG_BYTES + 100);
  expect(log.slice(-200)).toMatch(/x…\nThe log has reached its limit, and the rest is left out\.\n$/);
});

test("a follower can leave", async () => {
  const { client } = await startStack();
  const { id } = await client.createBuild(HELLO);
  const leave = new AbortController();
  const events = client.watchBuild(id, { signal: leave.signal });
  expect((await events.next()).value).toMatchObject({ event: "state", data: { state: "queued" } });
  leave.abort();
  await expect(events.next()).rejects.toMatchObject({ name: "AbortError" });
});
