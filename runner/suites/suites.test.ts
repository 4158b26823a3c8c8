import { expect, test } from "vitest";
import { hottest } from "../../core/profile.ts";
import { formatPoint } from "../../core/summary.ts";
import { MIB } from "../machine.ts";
import { PORT, program } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";
import { bisect } from "./memory.ts";

const BRIEF = { warmUpSeconds: 1, durationSeconds: 1 };

test("bisection finds every threshold", async () => {
  for (let least = 2; least <= 512; least++)
    expect(await bisect(1, 512, async (it) => it >= least)).toBe(least);
});

test("the memory suite's answer works, and 1 MiB less does not", async () => {
  const result = await sampleOf("hello", { suite: "memory" });
  const least = figure(result, "least_memory") / MIB;
  const said = (mib) => result.raw.find(({ label }) => label === `${mib} MiB`)?.console ?? "";
  expect(said(least)).toContain("Hello, world!");
  expect(said(least - 1)).not.toContain("Hello, world!");
});

test("a program that times itself gives its own figures, in the standard way", async () => {
  const result = await sampleOf("micro");
  expect(result).toMatchObject({ suite: "micro", standard: true });
  expect(result.raw[0].console).toContain(`metric getpid ${figure(result, "getpid").toFixed(3)}\n`);
  await expect(sampleOf("hello", { suite: "micro" })).rejects.toThrow(/no line "metric getpid VALUE"/);
});

test("a sweep keeps its points up to the level at which the target fails", async () => {
  const build = { input: { path: program("subject") }, settings: { args: ["serve-few"] } };
  const settings = { port: PORT, connections: 2, levels: [2, 100, 200], keepAlive: true, ...BRIEF };
  const { sweep, standard } = await sampleOf(build, { suite: "concurrency", ...settings });
  expect([2, 100, 200].map((level) => formatPoint(sweep[0], level))).toEqual([
    expect.stringMatching(/\d\/s/),
    "failed",
    "–",
  ]);
  expect([standard, sweep[0].failure.reason]).toEqual([false, expect.stringContaining("100 connections")]);
});

test("a warm-up lasts as long as it is set to", async () => {
  const settings = { rate: 50, connections: 1, durationSeconds: 1, warmUpSeconds: 3 };
  const { raw } = await sampleOf("nginx", settings);
  expect(raw[0].output.match(/(?<=^\{"replies":)\d+/gm)).toEqual(["150", "50"]);
});

test("a request to nginx costs the kernel a bounded amount of work", async () => {
  const { profile, warnings } = await sampleOf("nginx", {
    profile: true,
    rate: 200,
    connections: 1,
    ...BRIEF,
  });
  expect(profile?.requests, warnings.join()).toBeGreaterThanOrEqual(16);
  // nginx waits, reads, corks, sends the head and the file, and uncorks.
  expect(profile.counts.system_calls).toSatisfy((count) => count >= 4 && count <= 8);
  expect(profile.counts.bytes_copied).toBeLessThan(4096);
  expect(profile.counts.page_faults).toBeLessThan(0.5);
  expect(profile.counts.notifications).toBeLessThan(4);
  expect(hottest(profile).map(([frame]) => frame)).toContain("kernel: idle");
});

test("a file of the image is sent with no copy, and with few notifications", async () => {
  const settings = { suite: "http-bulk", profile: true, connections: 1, ...BRIEF };
  const { profile, warnings } = await sampleOf("nginx", settings);
  expect(profile?.counts.bytes_copied, warnings.join()).toBeLessThan(MIB / 16);
  expect(profile.counts.notifications).toBeLessThan(32);
});

test("memory that is written straight through comes in large pages", async () => {
  const build = { input: { catalog: "stream" }, settings: { network: true, args: ["4000000"] } };
  const { profile, warnings } = await sampleOf(build, { profile: true });
  // The arrays take 46 large pages, or 366 of the longest runs of small ones.
  expect(profile?.counts.page_faults, warnings.join()).toSatisfy((count) => count > 30 && count < 200);
});

test("the firewall suite measures only the chosen numbers of rules", async () => {
  const { metrics, standard } = await sampleOf("firewall", { ruleCounts: [500] });
  expect([standard, ...metrics.map(({ name }) => name)].join(" ")).toBe(
    "false throughput_ports_500 throughput_0 throughput_addresses_500 packets_0 packets_500 image_size",
  );
});

test.each(["native", "container"])("the %s target is off until the operator allows it", (target) =>
  expect(sampleOf("hello", { targets: [target] })).rejects.toThrow(/UNIKILN_HOST_TARGETS=1/),
);
