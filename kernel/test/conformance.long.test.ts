import { FLAVOURS, type Flavour } from "./compile.ts";
import { testConformance } from "./conformance.ts";
import { TARGETS } from "./run.ts";

for (const flavour of Object.keys(FLAVOURS) as Flavour[]) {
  for (const target of TARGETS) testConformance({ flavour, target });
}
testConformance({ flavour: "glibc-pie", target: "unikernel", minimal: true });
