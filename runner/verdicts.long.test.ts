/** Whole runs that once gave a wrong verdict. They need an idle machine, as every long test has. */
import { expect, onTestFinished, test } from "vitest";
import { RunSettings } from "../core/config.ts";
import { whyUnsound } from "../core/soundness.ts";
import { summarize } from "../core/summary.ts";
import { startChild } from "../host/child.ts";
import { pinned, planCpus } from "../host/cpus.ts";
import { benchmark } from "./index.ts";
import { PORT, subject } from "./test/fixtures.ts";
import { sampleOf } from "./test/sample.ts";

const TIMEOUT = { timeout: 600_000 };
const load = { warmUpSeconds: 1, measureSeconds: 1 };

async function measure(args: string[], settings = {}, options = {}) {
  const image = await subject(...args);
  return benchmark({
    image,
    settings: RunSettings.parse({ pairs: 6, measure: "time", ...settings }),
    ...options,
  });
}

test(
  "a server that gives an error on one target gets no verdict, and both replies are shown",
  TIMEOUT,
  async () => {
    const result = await measure(["serve-by-kernel"], { port: PORT }, { load });
    expect(result.metrics.flatMap(({ comparisons }) => comparisons)).toEqual([]);
    expect(result.differences).toEqual([
      {
        baseline: "linux",
        of: "reply",
        allowed: false,
        excerpts: { target: expect.stringContaining("error"), baseline: expect.stringContaining("rows") },
      },
    ]);
    expect(summarize(result)).toMatch(/^No verdict against Linux: the program's replies differ/);
  },
);

test("a difference that is meant leaves the verdict, and is still told", TIMEOUT, async () => {
  const result = await measure(["say-by-kernel", "500"], { suite: "run", allowDifference: true });
  expect(result.metrics[0]?.comparisons).toHaveLength(1);
  expect(summarize(result)).toMatch(/Their output differs/);
});

test("a slow server gets a longer window, and its run stays standard", TIMEOUT, async () => {
  const settings = {
    ...RunSettings.parse({ port: PORT, targets: ["unikernel"], measure: "time" }),
    pairs: 1,
  };
  const result = await benchmark({ image: await subject("serve-in-turn"), settings });
  expect(result.standard).toBe(true);
  expect(result.timing?.windowSeconds).toBeGreaterThanOrEqual(25);
  // It sleeps for 100 ms in each request, one at a time.
  expect(result.metrics[0]?.samples.unikernel).toEqual([expect.toSatisfy((rate) => rate > 0 && rate < 10.5)]);
});

test("Node is warmed up for longer than a second, and its run stays standard", TIMEOUT, async () => {
  const { timing, standard } = await sampleOf("node-http");
  expect([standard, timing?.warmUpSeconds]).toEqual([true, expect.toSatisfy((seconds) => seconds > 1)]);
});

test("a guest whose core is in use gets no verdict, and is not ranked", TIMEOUT, async () => {
  const spin = ["timeout", "120", "sh", "-c", "while :; do :; done"];
  const others = planCpus().guest.map((cpu) => startChild(pinned(spin, [cpu])));
  onTestFinished(async () => void (await Promise.all(others.map((it) => it.kill()))));
  const result = await measure(["exit", "0"], { suite: "boot" });
  expect(result.metrics[0]).toMatchObject({ comparisons: [], hindered: { linux: "contention" } });
  expect(summarize(result)).toMatch(/no verdict\. Run again on an idle machine/);
  expect(whyUnsound(result)).toMatch(/other processes/);
});
