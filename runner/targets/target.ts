import type { Manifest } from "../../core/image.ts";
import type { Hypervisor } from "../hypervisors/hypervisor.ts";
import type { Image } from "../image.ts";
import type { Machine } from "../machine.ts";

export interface BootRequest {
  machine: Machine;
  hypervisor: Hypervisor;
  image: Image;
  /** Replaces the image's own. It may hold secrets, so it must travel in the boot module. */
  manifest?: Manifest;
  /** Whether the guest must report its listening ports, even at a cost in speed. */
  reportListeners: boolean;
}

export interface Boot {
  /** A path. By default, the image is the kernel. */
  kernel?: string;
  module?: Uint8Array;
  /** Kernel parameters, besides those that every target gets. */
  parameters: string[];
}

/** A way to run an image's program. */
export interface Target {
  boot(request: BootRequest): Promise<Boot>;
  /** With less than this, the guest could not even say what is wrong. */
  leastMemoryMib(image: Image): number;
  /** Everything that the guest boots from, but for secrets. */
  sizeBytes(request: BootRequest): Promise<number>;
  /** Versions by part, for a result. */
  versions(): Promise<Record<string, string>>;
}
