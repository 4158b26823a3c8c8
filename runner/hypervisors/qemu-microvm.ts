import type { Hypervisor } from "./hypervisor.ts";
import { type MachineType, qemu } from "./qemu.ts";

/** The quickest to boot: no PCI, and virtio-mmio devices that ACPI lists. Under KVM the clock must be asked for. */
const MICROVM: MachineType = {
  machine: "microvm",
  bus: "mmio",
  args: ["-machine", "microvm,rtc=on", "-global", "virtio-mmio.force-legacy=false"],
  device: (name) => `${name}-device`,
};

export const qemuMicrovm: Hypervisor = {
  ...qemu(MICROVM),
  // Some kernels know only one I/O APIC.
  forForeign: qemu({ ...MICROVM, args: [...MICROVM.args, "-machine", "ioapic2=off"] }),
};
