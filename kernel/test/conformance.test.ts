// Every check on both targets, and a start in every flavour. The long suite tries all the combinations.

import { testConformance } from "./conformance.ts";

testConformance({ flavour: "glibc-dynamic", target: "linux" });
testConformance({ flavour: "glibc-dynamic", target: "unikernel" });
testConformance({ flavour: "musl-dynamic", target: "unikernel", hypervisor: "qemu-q35", cpus: 2 });
testConformance({ flavour: "musl", target: "unikernel", minimal: true });
for (const flavour of ["glibc", "glibc-pie", "glibc-dynamic-no-pie", "musl-pie"] as const) {
  testConformance({ flavour, target: "unikernel", only: ["startup", "exec", "loading"] });
}
