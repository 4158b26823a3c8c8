// Each hypervisor's disk passes flushes on to the host's. Firecracker is tried where it is on the PATH.
//
// The host is an emulated machine, whose power is cut once the guest has synced. What is only in its cache is then lost.
import { relative } from "node:path";
import { expect, test } from "vitest";
import { findTool } from "../../../host/tools.ts";
import { runNested } from "../../../runner/test/nested/machine.ts";
import { withVolume } from "../../../runner/volumes/volume.ts";
import { scratchDir } from "../compile.ts";
import { newVolume } from "./drives.ts";
import { outputOf, workout } from "./workout.ts";

const TIMEOUT_MS = 1_500_000;
const OPERATIONS = "random_operations 7 300";

test.for([
  ["xen", ["xen-pvh", "xen-hvm"]],
  ["kvm", ["firecracker", "qemu-kvm"]],
] as const)(
  "a synced volume survives its host's power cut under %s",
  { timeout: TIMEOUT_MS + 300_000 },
  async ([kind, all], { annotate }) => {
    const hypervisors = all.filter((name) => name !== "firecracker" || findTool(name));
    if (hypervisors.length < all.length) await annotate("Firecracker is not on the PATH");
    const [volume, hostDisk] = [await newVolume(16), await newVolume(48)];
    await withVolume(hostDisk, "write", (it) => it.tool(["put", volume, "/volume.ext4"]));
    const onLinux = await outputOf({ ...(await workout(OPERATIONS, volume)), target: "linux" });
    const [image, reader] = [await workout(`${OPERATIONS} stay`, ""), await workout("digest_of_data", "")];
    const shared = (path: string): string => relative(scratchDir, path);
    const names = { image: shared(image.image), reader: shared(reader.image), hostDisk: shared(hostDisk) };

    const cases = hypervisors.map((hypervisor) => [hypervisor, { action: "cutPower", hypervisor, ...names }]);
    const results = await runNested(kind, scratchDir, Object.fromEntries(cases), TIMEOUT_MS);
    const after = expect.stringContaining(/^tree \w+\n/m.exec(onLinux)?.[0] ?? "no digest");
    for (const hypervisor of hypervisors)
      expect(results[hypervisor], hypervisor).toEqual({
        before: expect.stringContaining(onLinux),
        after,
        state: "clean\n",
      });
  },
);
