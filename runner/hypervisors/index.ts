/** The table of hypervisors. Their names and labels are in core/hypervisors.ts. */
import type { HypervisorName } from "../../core/hypervisors.ts";
import { firecracker } from "./firecracker.ts";
import type { Hypervisor } from "./hypervisor.ts";
import { qemuMicrovm } from "./qemu-microvm.ts";
import { qemuQ35 } from "./qemu-q35.ts";
import { solo5Hvt } from "./solo5-hvt.ts";
import { xenHvm } from "./xen-hvm.ts";
import { xenPvh } from "./xen-pvh.ts";

export const HYPERVISORS: Record<HypervisorName, Hypervisor> = {
  "qemu-microvm": qemuMicrovm,
  "qemu-q35": qemuQ35,
  "qemu-kvm": { ...qemuMicrovm, accelerator: "kvm", withholds: ["instructions"] },
  "qemu-tcg": { ...qemuMicrovm, accelerator: "tcg" },
  firecracker,
  "xen-hvm": xenHvm,
  "xen-pvh": xenPvh,
  "solo5-hvt": solo5Hvt,
};

/** Only a PC has the firmware to boot a disk. */
export const WITH_FIRMWARE: HypervisorName = "qemu-q35";
