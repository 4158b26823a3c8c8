import type { HypervisorName } from "../../core/config.ts";
import { firecracker } from "./firecracker.ts";
import type { Hypervisor } from "./hypervisor.ts";
import { qemuMicrovm } from "./qemu-microvm.ts";
import { qemuQ35 } from "./qemu-q35.ts";
import { xenHvm } from "./xen-hvm.ts";
import { xenPvh } from "./xen-pvh.ts";

export const HYPERVISORS: Record<HypervisorName, Hypervisor> = {
  "qemu-microvm": qemuMicrovm,
  "qemu-q35": qemuQ35,
  "qemu-kvm": { ...qemuMicrovm, accelerator: "kvm" },
  "qemu-tcg": { ...qemuMicrovm, accelerator: "tcg" },
  firecracker,
  "xen-hvm": xenHvm,
  "xen-pvh": xenPvh,
};
