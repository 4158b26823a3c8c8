import { expect, test } from "vitest";
import { RunSettings } from "../core/config.ts";
import { Progress, Result } from "../core/result.ts";
import { compare } from "../core/statistics.ts";
import { benchmark } from "./index.ts";
import { childrenOf, PORT, subject } from "./test/fixtures.ts";

const load = { warmUpSeconds: 1, measureSeconds: 1 };

/** One sample on one target: too few for a verdict, but enough to see what a suite does. */
async function sampleOnce(args, settings, options = {}) {
  const once = { ...RunSettings.parse({ targets: ["unikernel"], measure: "time", ...settings }), pairs: 1 };
  return benchmark({ image: await subject(...args), settings: once, load, ...options });
}

test("a server is found, and timed beside Linux", { timeout: 300_000 }, async () => {
  const progress = [];
  const onProgress = (step) => progress.push(Progress.parse(step));
  const settings = RunSettings.parse({ pairs: 6, measure: "time" });
  const result = Result.parse(await benchmark({ image: await subject("serve"), settings, load, onProgress }));

  expect(result).toMatchObject({ suite: "http", port: PORT, targets: ["unikernel", "linux"] });
  expect(Object.keys(result.environment.versions)).toEqual(["unikiln", "kernel", "qemu", "linux", "wrk"]);
  expect(result.raw.map(({ target }) => target[0]).join("")).toBe("ulluulluullu");
  const shapes = result.metrics.map(({ name, samples }) => [name, samples.linux.length]);
  expect(shapes).toEqual([
    ["requests_per_second", 6],
    ["latency_p50", 6],
    ["latency_p90", 6],
    ["latency_p99", 6],
    ["memory_in_use", 6],
    ["launch_to_start", 6],
    ["launch_to_answer", 6],
    ["guest_boot", 6],
    ["image_size", 1],
  ]);

  for (const { name, samples, better, comparisons, hindered, note } of result.metrics) {
    if (/^latency|^image/.test(name)) expect(comparisons).toEqual([]);
    // Another test file may be using the cores, and then there must be no plain verdict.
    else if (hindered)
      expect([comparisons.filter(({ bound }) => !bound), note]).toEqual([
        [],
        expect.stringContaining("idle"),
      ]);
    else
      expect(comparisons).toEqual([
        { baseline: "linux", ...compare(samples.unikernel, samples.linux, better) },
      ]);
  }
  expect(result.metrics.find(({ name }) => name === "memory_in_use").comparisons).toHaveLength(1);

  const [{ samples }] = result.metrics;
  const metric = (name) => result.metrics.find((it) => it.name === name).samples;
  for (const { pair, target, output } of result.raw) {
    const { replies, microseconds } = JSON.parse(output.match(/^\{.*/gm).at(-1));
    expect(samples[target][pair]).toBeCloseTo((replies / microseconds) * 1e6);
    const times = ["guest_boot", "launch_to_start", "launch_to_answer"].map(
      (name) => metric(name)[target][pair],
    );
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  }

  // Only what is booted may differ: the kernel's parameters and its module, which come last.
  const [ours, theirs] = result.raw.map(({ commands: [qemu] }) => qemu);
  const hardware = (command) => command.slice(0, command.indexOf("-append"));
  expect(hardware(ours)).toEqual(hardware(theirs));
  const parameters = (command) => command[command.indexOf("-append") + 1].split(" ");
  expect(parameters(theirs)).toEqual(expect.arrayContaining(parameters(ours)));

  const steps = progress.map(({ stage, done }) => (stage === "sampling" ? done : stage));
  expect(steps).toEqual(["preparing", "discovering", ...Array(13).keys()]);
  expect(progress.at(-1)).toMatchObject({ total: 12, headline: { samples } });
  expect(childrenOf(process.pid)).toEqual([]);
});

test("a program that ends is timed from its start to its end", async () => {
  const { suite, metrics, port } = await sampleOnce(["sleep", "1500"], {});
  expect([suite, port, metrics[0].name]).toEqual(["run", undefined, "wall_time"]);
  // The host may be late to see the start, so this allows for far less than the sleep.
  expect(Object.values(metrics[0].samples).flat()).toEqual([expect.toSatisfy((ms) => ms > 750)]);
});

test("a program that listens and ends is timed if the run suite is chosen", async () => {
  const { metrics, warnings } = await sampleOnce(["listen"], { suite: "run" });
  expect(metrics[0].samples.unikernel).toHaveLength(1);
  expect(warnings).toContainEqual(expect.stringContaining("sends it no requests"));
});

test("output that differs between the targets is shown", async () => {
  const settings = { ...RunSettings.parse({ suite: "run", measure: "time" }), pairs: 2 };
  const { differences } = await benchmark({ image: await subject("say-by-kernel", "0"), settings });
  const excerpts = { target: expect.stringContaining("error"), baseline: expect.stringContaining("20 rows") };
  expect(differences).toEqual([{ baseline: "linux", of: "output", allowed: false, excerpts }]);
});

test("the boot suite waits for a server's first answer", async () => {
  const { metrics, port } = await sampleOnce(["serve"], { suite: "boot", targets: ["linux"] });
  expect(metrics.map(({ name }) => name)).toEqual([
    "launch_to_start",
    "launch_to_answer",
    "guest_boot",
    "image_size",
  ]);
  expect(port).toBe(PORT);
});

test("the boot suite takes a server that does not speak HTTP", async () => {
  const { metrics, port } = await sampleOnce(["serve-garbage"], { suite: "boot" });
  expect([port, ...metrics.map(({ name }) => name)]).toEqual([
    undefined,
    "launch_to_start",
    "guest_boot",
    "image_size",
  ]);
});

test("a server that closes each connection is measured, and the result says so", async () => {
  const { warnings } = await sampleOnce(["serve-once-each"], { port: PORT });
  expect(warnings).toContainEqual(expect.stringContaining("closes each connection"));
});

test("a secret reaches the program, and neither the log nor the result", async () => {
  const log = [];
  const options = { env: { TOKEN: "hunter2-(hunter2)" }, onLog: (line) => log.push(line) };
  const result = await sampleOnce(["secret"], {}, options);
  expect(result.raw[0].console).toContain("token [secret]\n");
  expect(JSON.stringify([result, log])).not.toContain("hunter2");
});
