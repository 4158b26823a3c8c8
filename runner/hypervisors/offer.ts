/** Which hypervisors this machine can run, and how. */
import { UnikilnError } from "../../core/errors.ts";
import { HypervisorName } from "../../core/hypervisors.ts";
import { hasCpuFlag } from "../../host/cpus.ts";
import { environment } from "../../host/environment.ts";
import { chooseAccelerator } from "../accelerator.ts";
import type { Accelerator } from "../machine.ts";
import type { Hypervisor } from "./hypervisor.ts";
import { HYPERVISORS } from "./index.ts";

export interface Offer {
  accelerator: Accelerator;
  /** Why, as a sentence. */
  reason: string;
}

const NO_CONSENT =
  "It runs with all the runner's rights, outside any sandbox, and so is off. If you trust it to hold its guests, set UNIKILN_RUN_UNCONFINED=1 for the runner.";

export interface Demand {
  /** Whether every guest is to be counted, which only an emulator can do. */
  counted?: boolean;
  /** Whether it is to emulate even where KVM works. */
  isEmulated?: boolean;
  signal?: AbortSignal;
}

/** Throws `missing_tool`, with the remedy, unless this machine can run it and its operator allows that. */
export async function requireHypervisor(
  name: HypervisorName,
  { counted, isEmulated, signal }: Demand = {},
): Promise<Offer> {
  const { accelerator, lacks, confinement, withholds } = HYPERVISORS[name];
  if (counted && withholds.includes("instructions")) {
    const remedy = "Leave the hypervisor out, or choose qemu-tcg: any runner can emulate.";
    throw new UnikilnError("invalid_config", `${name} cannot count instructions. ${remedy}`);
  }
  const refuse = (cause: string): never => {
    throw new UnikilnError("missing_tool", `This machine cannot run ${name}. ${cause}`);
  };
  const lack = await lacks?.();
  if (lack) refuse(lack);
  if (confinement === "none" && !environment.UNIKILN_RUN_UNCONFINED) refuse(NO_CONSENT);
  if (counted) return { accelerator: "tcg", reason: "Instructions are counted by the emulator." };
  if (isEmulated) return { accelerator: "tcg", reason: "The guest was saved under emulation." };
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
export async function isNested(hypervisor: Hypervisor, accelerator: Accelerator): Promise<boolean> {
  return hypervisor.isNested?.() ?? (accelerator === "kvm" && hasCpuFlag("hypervisor"));
}
