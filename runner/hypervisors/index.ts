import type { Hypervisor } from "./hypervisor.ts";
import { qemuMicrovm } from "./qemu-microvm.ts";
import { qemuQ35 } from "./qemu-q35.ts";

export const HYPERVISORS = {
  "qemu-microvm": qemuMicrovm,
  "qemu-q35": qemuQ35,
} satisfies Record<string, Hypervisor>;

export type HypervisorName = keyof typeof HYPERVISORS;

export const DEFAULT_HYPERVISOR: HypervisorName = "qemu-microvm";
