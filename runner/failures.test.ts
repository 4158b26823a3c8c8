import { describe, expect, test } from "vitest";
import { RunSettings } from "../core/config.ts";
import { targetLabel } from "../core/summary.ts";
import { benchmark } from "./index.ts";
import { failureOf, imageOf, PORT, subject, TARGETS } from "./test/fixtures.ts";

const load = { warmUpSeconds: 1, measureSeconds: 1 };

async function expectFailure(target, args, settings, code, words) {
  const image = await subject(...args.split(" "));
  const error = await failureOf(
    benchmark({ image, settings: RunSettings.parse({ ...settings, targets: [target] }), load }),
  );
  expect(error).toMatchObject({ code, message: expect.stringMatching(words) });
  expect(error.message).toMatch(new RegExp(`^${targetLabel(target)}: `));
  expect(error.console).toContain(`mode ${args.split(" ")[0]}`);
}

// Each target reports these in its own way.
describe.each(TARGETS)("on %s", (target) => {
  test.each([
    ["crashes", "crash", {}, "program_crashed", /killed by SIGSEGV/],
    ["runs out of memory", "gorge", { memoryMib: 96 }, "out_of_memory", /96 MiB/],
    ["is a daemon, even in the run suite", "daemon", { suite: "run" }, "program_not_listening", /foreground/],
    ["forks away before it listens", "daemon-later", {}, "program_not_listening", /background.*foreground/],
    [
      "listens on loopback",
      "serve-loopback",
      { timeoutSeconds: 3 },
      "program_not_listening",
      /127\.0\.0\.1 alone.*0\.0\.0\.0/,
    ],
  ])("a run fails when the program %s", (_, ...rest) => expectFailure(target, ...rest));
});

const http = { suite: "http", port: PORT };

test.each([
  ["exits with an error", "exit 3", { suite: "run" }, "program_failed", /status 3/],
  ["hangs", "hang", { timeoutSeconds: 2 }, "program_timed_out", /neither ended nor listened/],
  [
    "hangs in a sample",
    "hang",
    { suite: "run", timeoutSeconds: 2 },
    "program_timed_out",
    /did not end in 2 s/,
  ],
  ["never listens", "hang", { suite: "http", timeoutSeconds: 2 }, "program_not_listening", /any port/],
  ["listens elsewhere", "serve-garbage", { port: 81, timeoutSeconds: 3 }, "program_not_listening", /port 81/],
  ["ends instead of serving", "exit 0", http, "program_not_listening", /ended when/],
  [
    "listens and ends",
    "listen",
    {},
    "program_not_listening",
    /port 8123 and then ended.*foreground.*run suite/,
  ],
  ["ends well under load", "serve-then-end", http, "program_not_listening", /foreground/],
  ["lacks the path", "serve", { ...http, path: "/absent" }, "bad_response", /GET \/absent .* 404/],
  ["does not speak HTTP", "serve-garbage", {}, "bad_response", /not HTTP/],
  [
    "gives errors under load",
    "serve-then-fail",
    http,
    "bad_response",
    /status of 400 or above|no whole reply/,
  ],
  ["drops requests under load", "serve-then-cut", http, "bad_response", /no whole reply|broken connection/],
  ["crashes under load", "serve-then-crash", http, "program_crashed", /SIGABRT/],
])("a run fails when the program %s", (_, ...rest) => expectFailure("unikernel", ...rest));

test("an image with no network is not asked for HTTP", async () => {
  const run = benchmark({
    image: await imageOf({ catalog: "hello" }),
    settings: RunSettings.parse({ suite: "http" }),
  });
  await expect(run).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringContaining("no network"),
  });
});

test.each([
  ["discovering", 0],
  ["discovering", 300],
  ["sampling", 1000],
])("cancelling while %s, after %i ms, ends everything", async (stage, delayMs) => {
  const controller = new AbortController();
  const onProgress = (progress) => progress.stage === stage && setTimeout(() => controller.abort(), delayMs);
  const settings = RunSettings.parse({ targets: ["unikernel"] });
  const image = await subject(stage === "sampling" ? "serve" : "hang");
  const error = await failureOf(benchmark({ image, settings, onProgress, signal: controller.signal }));
  expect(error.code).toBe("cancelled");
});
