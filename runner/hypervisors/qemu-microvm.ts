import type { Hypervisor } from "./hypervisor.ts";
import { qemu } from "./qemu.ts";

/** The quickest to boot: no PCI, and virtio-mmio devices that ACPI lists. Under KVM the clock must be asked for. */
export const qemuMicrovm: Hypervisor = qemu({
  machine: "microvm",
  bus: "mmio",
  args: ["-machine", "microvm,rtc=on", "-global", "virtio-mmio.force-legacy=false"],
  device: (name) => `${name}-device`,
});
