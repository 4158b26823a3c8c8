import { TargetName } from "../../core/config.ts";
import { FLAVOURS, type Flavour } from "./compile.ts";
import { testConformance } from "./conformance.ts";

for (const flavour of Object.keys(FLAVOURS) as Flavour[]) {
  for (const target of TargetName.options) testConformance({ flavour, target });
}
testConformance({ flavour: "glibc-pie", target: "unikernel", minimal: true });
