import type { Hypervisor } from "./hypervisor.ts";
import { qemu } from "./qemu.ts";

/** A PC, as clouds offer, less the controllers that no guest here uses. The network card needs no boot ROM. */
export const qemuQ35: Hypervisor = qemu({
  machine: "q35",
  bus: "pci",
  args: ["-machine", "q35,sata=off,smbus=off,vmport=off", "-global", "virtio-net-pci.romfile="],
  device: (name) => `${name}-pci,disable-legacy=on`,
});
