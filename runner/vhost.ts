/** vhost-net: the host's kernel moves a guest's frames, in place of QEMU. Every target of a run gets it, or none. */
import { open } from "node:fs/promises";
import { environment } from "../host/environment.ts";
import type { Hypervisor } from "./hypervisors/hypervisor.ts";
import type { Machine } from "./machine.ts";

export const VHOST_DEVICE = "/dev/vhost-net";

/** Only under KVM: an emulated guest's notifications and interrupts pass through QEMU all the same. */
export async function usesVhost(hypervisor: Hypervisor, machine: Machine): Promise<boolean> {
  if (!environment.UNIKILN_VHOST || !hypervisor.takesVhost) return false;
  if (machine.accelerator !== "kvm" || !machine.networked) return false;
  // The file may be there with no driver behind it.
  const device = await open(VHOST_DEVICE, "r+").catch(() => undefined);
  await device?.close();
  return device !== undefined;
}
