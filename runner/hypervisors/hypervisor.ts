import { type Command, FIRST_EXTRA_FD } from "../../host/child.ts";
import type { DiskFormat, Machine } from "../machine.ts";

/** What a hypervisor is started with, besides the serial port on its standard output. */
export const FD = {
  /** A socket, for the console records. */
  console: FIRST_EXTRA_FD,
  kernel: FIRST_EXTRA_FD + 1,
  /** The file that holds the disk. */
  disk: FIRST_EXTRA_FD + 2,
  module: FIRST_EXTRA_FD + 3,
} as const;

export interface Launch {
  machine: Machine;
  parameters: string[];
  hasModule: boolean;
  /** Whether the firmware is to boot the disk, with no kernel given. */
  bootsDisk?: boolean;
  /** The format of a whole, writable disk that stands in for the machine's. */
  ownDisk?: DiskFormat;
}

export interface Hypervisor {
  /** As results name them. */
  name: string;
  machine: string;
  /** The bus that its virtio devices are on. */
  bus: "mmio" | "pci";
  command(launch: Launch): Command;
  version(): Promise<string>;
}
