import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { cgroupParents } from "../../host/cgroup.ts";
import { tunedLinuxDir } from "../../host/paths.ts";
import { folder, imageOf } from "../test/fixtures.ts";
import { figure, sampleOf } from "../test/sample.ts";

vi.setConfig({ testTimeout: 600_000 });

const load = { warmUpSeconds: 1, measureSeconds: 1 };

test("a foreign image gets its address by DHCP, and is measured beside ours", async () => {
  // With no `ip=`, an image of ours is a system that asks for its address.
  const foreign = { name: "other", kernel: await imageOf({ catalog: "rust-http" }) };
  const result = await sampleOf("rust-http", {}, { foreign, load });
  expect(result).toMatchObject({ targets: ["unikernel", "other"], foreign: "other" });
  expect(result.raw[1].commands[0].join(" ")).not.toContain("ip=");
  expect(figure(result, "requests_per_second", "other")).toBeGreaterThan(0);
  expect(figure(result, "launch_to_start", "other")).toBeUndefined();
});

test("a foreign disk that names another file is refused", async () => {
  const header = Buffer.alloc(512);
  header.write("QFI\xfb", "latin1");
  header.writeBigUInt64BE(256n, 8);
  writeFileSync(join(folder, "disk"), header);
  const foreign = { name: "other", disk: join(folder, "disk") };
  await expect(sampleOf("rust-http", {}, { foreign })).rejects.toThrow(/refers to another file/);
});

test("the host's targets serve, once they are allowed", async ({ skip }) => {
  skip(cgroupParents().length === 0, "needs a cgroup");
  vi.stubEnv("UNIKILN_HOST_TARGETS", "1");
  const result = await sampleOf("nginx", { targets: ["native", "container"] }, { load });
  for (const target of result.targets)
    expect(figure(result, "requests_per_second", target)).toBeGreaterThan(0);
});

test("the tuned Linux serves, where it is built", async ({ skip }) => {
  skip(!existsSync(join(tunedLinuxDir, "stamp")), "needs `npm run setup -- linux-tuned`");
  const result = await sampleOf("nginx", { targets: ["linux-tuned"] }, { load });
  expect(figure(result, "requests_per_second", "linux-tuned")).toBeGreaterThan(0);
});
