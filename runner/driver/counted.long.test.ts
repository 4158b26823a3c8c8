/** Every kind of suite and target gives a count. counted.test.ts checks that counts are right. */
import { expect, test, vi } from "vitest";
import { imageOf, TARGETS } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 900_000 });

const counted = { measure: "instructions" };

test.each([
  ["nginx", { suite: "http-churn" }, "instructions per request"],
  ["nginx", { suite: "http-bulk" }, "instructions per request"],
  ["nginx", { suite: "concurrency", connections: 100 }, "instructions per request"],
  ["redis", {}, "instructions per command"],
  ["sqlite", {}, "instructions to run the program"],
  ["hello", { suite: "boot", targets: ["linux"] }, "instructions from reset to program start"],
  ["hello", { suite: "run", hypervisor: "qemu-q35" }, "instructions to run the program"],
  ["firewall", { ruleCounts: [500] }, "instructions per packet with 500 rules by source address"],
  ["firewall", { nat: true }, "instructions per packet with NAT"],
  [
    "firewall",
    { ruleCounts: [500], targets: ["linux-ipset"] },
    "instructions per packet with 500 rules by source address",
  ],
])("%s with %o is counted", async (entry, settings, label) => {
  const result = await sampleOf(entry, { ...counted, ...settings });
  expect(result.metrics[0]).toMatchObject({ name: "instructions", label: expect.stringContaining(label) });
  expect(figure(result, "instructions", result.targets[0])).toBeGreaterThan(entry === "firewall" ? 200 : 500);
});

test.each([
  ["go-http", 20_000],
  ["go-grpc", 50_000],
])("%s, which collects garbage, is counted in a tapered window", async (entry, least) => {
  const result = await sampleOf(entry, counted);
  const [all, own] = ["instructions", "program_instructions"].map((name) => figure(result, name));
  expect(result.raw[0].output).toContain("in a tapered window");
  expect(own).toBeGreaterThan(least);
  expect(all / own).toSatisfy((ratio) => ratio > 1 && ratio < 1.2);
});

test.each(TARGETS)("%s is counted on two vCPUs", async (target) => {
  const count = async (catalog: string, suite: string) => {
    const settings = { ...counted, suite, targets: [target] };
    return figure(
      await sampleOf({ input: { catalog }, settings: { cpus: 2 } }, settings),
      "instructions",
      target,
    );
  };
  // One that spun while it waited for the other vCPU would have many times as much.
  expect(await count("nginx", "http")).toSatisfy((it) => it > 15_000 && it < 50_000);
  expect(await count("hello", "run")).toSatisfy((it) => it > 1000 && it < 5e6);
});

test("another system's image is counted as a server, and only so", async () => {
  // With no `ip=`, an image of ours is a system that asks for its address.
  const foreign = { name: "other", kernel: await imageOf({ catalog: "nginx" }) };
  const result = await sampleOf("nginx", counted, { foreign });
  expect(figure(result, "instructions", "other") / figure(result, "instructions")).toBeCloseTo(1, 1);
  await expect(sampleOf("nginx", { ...counted, suite: "boot" }, { foreign })).rejects.toThrow(
    /only its work as a server/,
  );
});
