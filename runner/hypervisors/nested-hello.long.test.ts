// `hello` on each hypervisor, through the runner's own drivers. nested.long.test.ts goes further.
import { basename } from "node:path";
import { expect, test } from "vitest";
import { folder, imageOf } from "../test/fixtures.ts";
import { runNested } from "../test/nested/machine.ts";

const TIMEOUT_MS = 600_000;

test.each([
  ["kvm", ["qemu-kvm", "qemu-q35"]],
  ["xen", ["xen-pvh", "xen-hvm"]],
])("hello runs under %s", { timeout: TIMEOUT_MS + 120_000 }, async (kind, hypervisors) => {
  const image = basename(await imageOf({ catalog: "hello" }));
  const cases = Object.fromEntries(
    hypervisors.map((hypervisor) => [hypervisor, { action: "run", image, hypervisor }]),
  );
  const results = await runNested(kind, folder, cases, TIMEOUT_MS);
  for (const hypervisor of hypervisors)
    expect(results[hypervisor], hypervisor).toEqual({ status: 0, console: "Hello, world!\n", reports: [] });
});
