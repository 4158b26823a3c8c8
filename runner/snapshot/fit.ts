/** Whether a saved guest can carry on here. Its kernel has learnt the machine once, at boot, and cannot learn it again. */
import { z } from "zod";
import { invalidConfig, type UnikilnError } from "../../core/errors.ts";
import { Accelerator } from "../../core/result.ts";
import { cpuFlags, cpuModel, tscKhz } from "../../host/cpus.ts";
import type { Rig } from "../boot.ts";

/** What a guest was saved on. */
export const Host = z.object({
  hypervisor: z.string(),
  machine: z.string(),
  version: z.string(),
  accelerator: Accelerator,
  vhost: z.boolean(),
  cpuModel: z.string(),
  cpuFlags: z.array(z.string()),
  tscKhz: z.number().optional(),
});
export type Host = z.infer<typeof Host>;

/** The kernel slews away a drift of up to 488 ppm. */
const TSC_TOLERANCE = 400e-6;

export async function hostOf({ hypervisor, machine }: Rig): Promise<Host> {
  return {
    hypervisor: hypervisor.name,
    machine: hypervisor.machine,
    version: await hypervisor.version(),
    accelerator: machine.accelerator,
    vhost: machine.vhost ?? false,
    cpuModel: cpuModel(),
    cpuFlags: cpuFlags(),
    tscKhz: tscKhz(),
  };
}

export function mismatch(part: string, saved: string, here: string): UnikilnError {
  return invalidConfig(
    `The snapshot does not match the ${part}: it was taken with ${saved}, and this is ${here}. Run it with the same, or take a new snapshot.`,
  );
}

/** QEMU's `microvm` and Firecracker's state may change with each release, though not with its fixes. */
function releaseOf({ hypervisor, version }: Host): string {
  return `${hypervisor} ${/^\d+\.\d+/.exec(version)?.[0] ?? version}`;
}

/** Throws, naming the part that differs. */
export function requireFit(saved: Host, here: Host): void {
  const same = (part: string, describe: (host: Host) => string): void => {
    if (describe(saved) !== describe(here)) throw mismatch(part, describe(saved), describe(here));
  };
  same("hypervisor", ({ accelerator }) => accelerator.toUpperCase());
  same("hypervisor", releaseOf);
  same("hypervisor", ({ vhost }) => (vhost ? "vhost-net" : "a machine without vhost-net"));
  // An emulated processor is the same on every host, but for the rate of its TSC.
  if (saved.accelerator !== "tcg") {
    same("CPU", (host) => host.cpuModel);
    const lacking = saved.cpuFlags.filter((flag) => !here.cpuFlags.includes(flag)).join(", ");
    if (lacking) throw mismatch("CPU", `one that has ${lacking}`, "one that does not");
  }
  if (saved.tscKhz && here.tscKhz && Math.abs(here.tscKhz / saved.tscKhz - 1) > TSC_TOLERANCE)
    same("CPU", (host) => `${host.cpuModel} with a TSC of ${host.tscKhz} kHz`);
}
