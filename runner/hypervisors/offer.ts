/** Which hypervisors this machine can run, and how. */
import { HypervisorName } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { hasCpuFlag } from "../../host/cpus.ts";
import { chooseAccelerator } from "../accelerator.ts";
import type { Accelerator } from "../machine.ts";
import { HYPERVISORS } from "./index.ts";
import { isXenNested } from "./xen.ts";

export interface Offer {
  accelerator: Accelerator;
  /** Why, as a sentence. */
  reason: string;
}

/** Throws `missing_tool`, with the remedy, unless this machine can run it. */
export async function requireHypervisor(name: HypervisorName, signal?: AbortSignal): Promise<Offer> {
  const { accelerator, lacks } = HYPERVISORS[name];
  const refuse = (cause: string): never => {
    throw new UnikilnError("missing_tool", `This machine cannot run ${name}. ${cause}`);
  };
  const lack = await lacks?.();
  if (lack) refuse(lack);
  if (accelerator && accelerator !== "kvm") return { accelerator, reason: `The hypervisor is ${name}.` };
  const choice = await chooseAccelerator({ signal });
  return accelerator && choice.accelerator !== accelerator
    ? refuse(`It needs KVM. ${choice.reason}`)
    : choice;
}

export async function offeredHypervisors(): Promise<HypervisorName[]> {
  const offered: HypervisorName[] = [];
  for (const name of HypervisorName.options) {
    try {
      await requireHypervisor(name);
      offered.push(name);
    } catch (error) {
      if (!(error instanceof UnikilnError) || error.code !== "missing_tool") throw error;
    }
  }
  return offered;
}

/** Whether the hypervisor is itself in a virtual machine. An emulator is a plain program anywhere. */
export async function isNested(accelerator: Accelerator): Promise<boolean> {
  if (accelerator === "xen") return isXenNested();
  return accelerator === "kvm" && hasCpuFlag("hypervisor");
}
