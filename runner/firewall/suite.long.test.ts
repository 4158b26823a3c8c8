import { expect, test, vi } from "vitest";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 900_000 });

test.each(["unikernel", "linux-iptables", "linux-nftables-sets"])(
  "%s is measured as it masquerades",
  async (target) => {
    const result = await sampleOf("firewall", { nat: true, targets: [target] });
    expect(figure(result, "throughput_nat", target)).toBeGreaterThan(0);
    expect(figure(result, "packets_nat", target)).toBeGreaterThan(0);
  },
);

test("an image's own rules are measured beside none, where they let the traffic through", async () => {
  const { metrics } = await sampleOf("firewall", { through: ["inside", "outside"] });
  expect(metrics.map(({ name }) => name).join(" ")).toBe(
    "throughput_own throughput_0 packets_own packets_0 image_size",
  );
  await expect(sampleOf("firewall", { through: ["outside", "inside"] })).rejects.toThrow(
    "Nothing passed from 10.0.3.1 on outside to port 5201 of 10.0.2.1 on inside",
  );
  await expect(sampleOf("firewall", { through: ["lan", "wan"] })).rejects.toThrow('no interface "lan"');
});
