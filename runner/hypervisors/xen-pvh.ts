import { descriptorPath } from "../../host/sandbox.ts";
import { FD, type Hypervisor } from "./hypervisor.ts";
import { xen } from "./xen.ts";

/** No firmware and no emulated devices: Xen loads the kernel itself. */
export const xenPvh: Hypervisor = xen("pvh", async ({ parameters, module }) => ({
  kernel: descriptorPath(FD.kernel),
  cmdline: parameters.join(" "),
  ...(module && { ramdisk: descriptorPath(FD.module) }),
}));
