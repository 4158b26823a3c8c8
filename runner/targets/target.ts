import type { Manifest } from "../../core/image.ts";
import type { Hypervisor } from "../hypervisors/hypervisor.ts";
import type { Image } from "../image.ts";
import type { DiskFormat, Machine } from "../machine.ts";

export interface BootRequest {
  machine: Machine;
  hypervisor: Hypervisor;
  image: Image;
  /** Replaces the image's own. It may hold secrets, so it must travel in the boot module. */
  manifest?: Manifest;
  /** Whether the guest must report its listening ports, even at a cost in speed. */
  reportListeners: boolean;
  /** Whether it must heed the power button, even at a cost in boot time. */
  powerButton?: boolean;
}

export interface Boot {
  /** A path. By default, the image is the kernel. */
  kernel?: string;
  module?: Uint8Array;
  /** The path of a module that holds no secret. */
  initrd?: string;
  /** A disk in place of the image's root. Each boot gets a copy to write to. */
  ownDisk?: { path: string; format: DiskFormat };
  /** How a hosted program is reached. */
  network?: "loopback" | "veth";
  /** Kernel parameters, besides those that every target gets. */
  parameters: string[];
}

/** `foreign` sends no console records, and `hosted` is no virtual machine. */
export type TargetKind = "guest" | "foreign" | "hosted";

/** A way to run an image's program. */
export interface Target {
  /** By default, `guest`. */
  kind?: TargetKind;
  /** Throws, with the remedy, if this machine cannot run it. */
  check?(): void;
  /** Whether its kernel can turn the power button into the stop signal. By default, not. */
  hasPowerButton?(image: Image): boolean;
  boot(request: BootRequest): Promise<Boot>;
  /** With less than this, the guest could not even say what is wrong. */
  leastMemoryMib(image: Image): number;
  /** Where a search for the least memory starts, if that may be below the above. */
  tooLittleMib?(image: Image): Promise<number>;
  /** Everything that the guest boots from, but for secrets. */
  sizeBytes(request: BootRequest): Promise<number>;
  /** Versions by part, for a result. */
  versions(): Promise<Record<string, string>>;
}
