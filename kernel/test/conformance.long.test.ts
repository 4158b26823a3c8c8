import { FLAVOURS, type Flavour } from "./compile.ts";
import { testConformance } from "./conformance.ts";
import { TARGETS } from "./run.ts";

for (const flavour of Object.keys(FLAVOURS) as Flavour[]) {
  for (const target of TARGETS) testConformance({ flavour, target });
}
for (const target of TARGETS) testConformance({ flavour: "glibc-dynamic", target, cpus: 2 });
testConformance({ flavour: "musl-dynamic", target: "unikernel", hypervisor: "qemu-q35" });
for (const target of TARGETS) {
  const only = ["files", "folders", "filemap", "locks", "inotify", "exec", "unix", "aio", "uring_files"];
  testConformance({ flavour: "glibc-dynamic", target, onVolume: true, only });
}
testConformance({ flavour: "glibc-pie", target: "unikernel", minimal: true });
