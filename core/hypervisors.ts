/** The hypervisors, as the API and the pages know them. How each starts a guest is in runner/hypervisors. */
import { z } from "zod";

export interface HypervisorFacts {
  label: string;
  /**
   * Whether a run "on every hypervisor" has a row for it. One that picks its accelerator would repeat another row,
   * and Solo5 boots no Linux to compare with.
   */
  isInMatrix?: boolean;
}

/** The first two use KVM where it works, and otherwise emulate. `qemu-kvm` and `qemu-tcg` are `microvm`, and insist. */
const FACTS = {
  "qemu-microvm": { label: "QEMU microvm" },
  "qemu-q35": { label: "QEMU q35" },
  "qemu-kvm": { label: "QEMU with KVM", isInMatrix: true },
  "qemu-tcg": { label: "QEMU emulated", isInMatrix: true },
  firecracker: { label: "Firecracker", isInMatrix: true },
  "xen-hvm": { label: "Xen HVM", isInMatrix: true },
  "xen-pvh": { label: "Xen PVH", isInMatrix: true },
  "solo5-hvt": { label: "Solo5 hvt" },
} satisfies Record<string, HypervisorFacts>;

export type HypervisorName = keyof typeof FACTS;
export const HypervisorName = z.enum(Object.keys(FACTS) as [HypervisorName, ...HypervisorName[]]);
export const HYPERVISOR_FACTS: Record<HypervisorName, HypervisorFacts> = FACTS;

export const DEFAULT_HYPERVISOR: HypervisorName = "qemu-microvm";
