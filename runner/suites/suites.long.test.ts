/** Every suite on its catalog workloads, with short loads. No figure is held to a goal. */
import { describe, expect, test, vi } from "vitest";
import { hottest } from "../../core/profile.ts";
import { PORT, program, subject, TARGETS } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 1_200_000 });

/** Long enough for Node to give a reply on a busy, emulated machine. */
const load = { warmUpSeconds: 5, measureSeconds: 10 };
const FORMS = ["epoll", "poll", "pre-threaded", "threaded", "pre-forked", "forking", "iterative"];

describe.each(TARGETS)("on %s", (target) => {
  test.each([
    ["http", "node-http", "requests_per_second"],
    ["http", "python-http", "requests_per_second"],
    ["http-churn", "rust-http", "requests_per_second_alone"],
    ["http-bulk", "nginx", "bytes_per_second"],
    ["redis", "redis", "set_per_second"],
    ["sqlite", "sqlite", "insert_time"],
    ["stream", "stream", "triad"],
    ["scaling", "scaling", "pages_ratio"],
  ])("%s measures %s", async (suite, entry, metric) => {
    expect(
      figure(await sampleOf(entry, { suite, targets: [target] }, { load }), metric, target),
    ).toBeGreaterThan(0);
  });

  test("guestbook serves in each of its forms", async () => {
    const settings = {
      suite: "concurrency",
      targets: [target],
      connections: 20,
      levels: [20],
      keepAlive: false,
    };
    const { sweep } = await sampleOf("guestbook", { ...settings, durationSeconds: 1 });
    expect(sweep.map(({ form, points, failure }) => [form, points.length, failure])).toEqual(
      FORMS.map((form) => [form, 1, undefined]),
    );
  });
});

test("guestbook's epoll and pre-threaded forms serve 15,000 connections on the unikernel", async () => {
  const settings = {
    suite: "concurrency",
    forms: ["epoll", "pre-threaded"],
    connections: 20,
    levels: [15_000],
  };
  const { sweep } = await sampleOf("guestbook", { ...settings, durationSeconds: 1 });
  expect(
    sweep.map(({ form, keepAlive, points, failure }) => [form, keepAlive, points[0]?.connections, failure]),
  ).toEqual([
    ["epoll", true, 15_000, undefined],
    ["epoll", false, 15_000, undefined],
    ["pre-threaded", false, 15_000, undefined],
  ]);
});

test("a server that is deliberately slowed is judged worse than its base", async () => {
  const slowed = { input: { path: program("subject") }, settings: { args: ["serve-slowly"] } };
  const options = { base: await subject("serve"), load: { warmUpSeconds: 1, measureSeconds: 1 } };
  const { metrics } = await sampleOf(slowed, { port: PORT, pairs: 6, connections: 2 }, options);
  expect(metrics[0].comparisons).toMatchObject([{ baseline: "base", verdict: "worse" }]);
});

test("a profile names a program's functions", async () => {
  const { profile } = await sampleOf("go-http", { profile: true }, { load });
  expect(
    profile.stacks.some(({ stack }) => /net\/http\.\(\*conn\)\.serve;.*;kernel: write$/.test(stack)),
  ).toBe(true);
  expect(hottest(profile).reduce((sum, [, share]) => sum + share, 0)).toBeCloseTo(1);
});

test("a mix has figures for each request in every suite that times it", async () => {
  for (const suite of ["http-churn", "http-bulk", "concurrency"]) {
    const requests = [{ path: "/", weight: 3 }, { path: "/bulk" }];
    const result = await sampleOf("nginx", { suite, requests, connections: 4, levels: [4], keepAlive: true });
    const ratio = figure(result, "request_1_per_second") / figure(result, "request_2_per_second");
    expect(ratio, suite).toSatisfy((it) => it > 2.5 && it < 3.5);
  }
});
