// The machine that the hypervisors' tests emulate: Debian with Xen, KVM and the runner's tools, in dist/debian/nested.

import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { root, say } from "../lib/system.mjs";
import { extractPackages } from "./linux.mjs";

const PACKAGES = [
  [
    "linux-image-amd64",
    "xen-hypervisor-4.17-amd64",
    "xen-utils-4.17",
    "xenstore-utils",
    "qemu-system-xen",
    "seabios",
  ],
  ["qemu-system-x86", "busybox-static", "iproute2", "util-linux", "mount", "wrk", "libstdc++6"],
  ["bash", "dash", "coreutils", "findutils", "grep", "sed", "mawk"],
].flat();

export function ensureNestedRoot() {
  const built = join(root, "dist", "debian", "nested");
  whenStale({ stamp: "dist/stamps/nested", inputs: ["scripts/setup/nested.mjs"], outputs: [built] }, () => {
    say(`Unpacking Debian with Xen and QEMU into ${built}.`);
    withScratch(join(root, "dist", "debian"), (scratch) => {
      extractPackages(PACKAGES, join(scratch, "root"));
      rmSync(built, { recursive: true, force: true });
      renameSync(join(scratch, "root"), built);
    });
  });
}
