import type { FileHandle } from "node:fs/promises";
import type { TargetName } from "../../core/config.ts";
import { type Command, FIRST_EXTRA_FD } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import type { Closable } from "../companions/service.ts";
import type { Accelerator, DiskFormat, Machine } from "../machine.ts";

/** What a hypervisor is started with, besides its messages on its standard output. */
export const FD = {
  /** A socket, for the console records. */
  console: FIRST_EXTRA_FD,
  kernel: FIRST_EXTRA_FD + 1,
  /** The file that holds the disk. */
  disk: FIRST_EXTRA_FD + 2,
  module: FIRST_EXTRA_FD + 3,
  /** A socket, for QEMU's monitor. */
  monitor: FIRST_EXTRA_FD + 4,
} as const;

export interface Launch {
  machine: Machine;
  parameters: string[];
  kernel: FileHandle;
  /** Whether the kernel is an image of ours. */
  isImage: boolean;
  /** The file that holds the machine's disk. */
  disk: FileHandle;
  module?: FileHandle;
  /** Whether the firmware is to boot the disk, with no kernel given. */
  bootsDisk?: boolean;
  /** The format of a whole, writable disk that stands in for the machine's. */
  ownDisk?: DiskFormat;
  /** Where the guest's network ends. */
  namespace: Namespace;
}

/** Closes the resource once the guest has ended. */
export type Own = <R extends Closable>(resource: R) => R;

export interface Plan {
  command: Command;
  /** Its descriptors, from `FD.kernel` on. */
  files: FileHandle[];
  /** Whether it takes `FD.monitor`. Its files must then fill the descriptors before that one. */
  hasMonitor?: boolean;
  /** What must stay visible in its sandbox, if that is not the command's first word. */
  program?: string;
}

export interface Hypervisor {
  /** As results name them. */
  name: string;
  machine: string;
  /** What its devices are on. Xen runs its guests apart from any process, so nothing of them is confined or seen here. */
  bus: "mmio" | "pci" | "xen";
  /** By default, KVM where it works, and otherwise TCG. */
  accelerator?: Accelerator;
  /** The terminal that carries the records, where there is no virtio-serial. */
  terminal?: "ttyS0" | "hvc0";
  takesVhost?: boolean;
  /** Whether a boot loader loads Linux, which must then be compressed. */
  hasBootLoader?: boolean;
  /** What stands in for it in a run with another system's image, if it needs to differ. */
  forForeign?: Hypervisor;
  /** The targets that it can boot. By default all, with routers and other systems' images. */
  targets?: TargetName[];
  /** Why this machine cannot run it, with the remedy. The accelerator is checked apart. */
  lacks?(): Promise<string | undefined>;
  /** Does what is not to be timed. */
  plan(launch: Launch, own: Own): Promise<Plan>;
  version(): Promise<string>;
}

/** Those that need no more than a disk, one network device and a terminal. */
export const PLAIN_TARGETS: TargetName[] = ["unikernel", "linux", "linux-twin"];
