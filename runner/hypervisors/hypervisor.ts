/** What a hypervisor must say of itself, and what it is given to start a guest. */
import type { FileHandle } from "node:fs/promises";
import type { KernelFile, Manifest } from "../../core/image.ts";
import type { TargetName } from "../../core/targets.ts";
import { type Child, type Command, FIRST_EXTRA_FD } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import type { Capability } from "../capabilities.ts";
import type { Closable } from "../companions/service.ts";
import type { Counter } from "../count/counter.ts";
import type { GuestConsole } from "../guest/console.ts";
import type { Accelerator, DiskFormat, Machine } from "../machine.ts";
import type { SnapshotDriver } from "../snapshot/driver.ts";
import type { BlockingPipe } from "./blocking-pipe.ts";
import type { Monitor } from "./monitor.ts";

/** What a hypervisor is started with, besides its messages on its standard output. */
export const FD = {
  /** A socket, for the console records. */
  console: FIRST_EXTRA_FD,
  kernel: FIRST_EXTRA_FD + 1,
  /** The file that holds the first drive. See {@link driveFd}. */
  disk: FIRST_EXTRA_FD + 2,
  module: FIRST_EXTRA_FD + 3,
  /** A socket for QEMU's monitor, or another hypervisor's configuration. */
  control: FIRST_EXTRA_FD + 4,
  /** The plugin of a counted QEMU, the file that it shares with the runner, and its socket. */
  plugin: FIRST_EXTRA_FD + 5,
  pluginState: FIRST_EXTRA_FD + 6,
  turns: FIRST_EXTRA_FD + 7,
} as const;

/** Drives after the first follow the fixed descriptors. */
export function driveFd(index: number): number {
  return index === 0 ? FD.disk : FD.turns + index;
}

/** A block device of the guest's. */
export interface Drive {
  /** Unique in the machine. */
  name: string;
  file: FileHandle;
  format: DiskFormat;
  /** The part of a raw file that the guest sees. By default, all of it. */
  part?: { offset: number; bytes: number };
  isWritable: boolean;
  /** A user's own file, which a confined hypervisor may have no right to open. It is open just as the guest needs it. */
  isVolume?: boolean;
}

/**
 * What the guest calls a drive, under /dev. On Xen they begin at xvdg, past the disks that an HVM guest also sees
 * emulated, which cannot be read-only. linux-init looks for the first.
 */
export function deviceName(bus: Bus, index: number): string {
  const [prefix, first] = bus === "xen" ? ["xvd", "g"] : ["vd", "a"];
  return `${prefix}${String.fromCharCode(first.charCodeAt(0) + index)}`;
}

export interface Launch {
  machine: Machine;
  parameters: string[];
  /** Absent if the firmware is to boot the first drive. */
  kernel?: FileHandle;
  /** Whether the kernel is an image of ours. */
  isImage: boolean;
  module?: FileHandle;
  /** In the order in which the guest finds them. */
  drives: Drive[];
  /** Where the guest's network ends. */
  namespace: Namespace;
}

/** Closes the resource once the guest has ended. */
export type Own = <R extends Closable>(resource: R) => R;

/** A hypervisor's process, and the ways to speak with it. */
export interface Running {
  child: Child;
  monitor?: Monitor;
  console: GuestConsole;
}

export interface Plan {
  command: Command;
  /** By the descriptor that each is to have. */
  files: Record<number, FileHandle | undefined>;
  /** Takes the place of the socket at `FD.console`. */
  consolePipe?: BlockingPipe;
  /** Whether `FD.control` is a socket that speaks QMP. */
  hasMonitor?: boolean;
  /** The plugin of a counted QEMU, if it can load one. */
  counter?: Counter;
  /** Further descriptors that are to be sockets. */
  sockets?: number[];
  /** Called just before the process is let go. Resolves once a saved guest runs again, and never rejects. */
  onLaunch?(running: Running): Promise<void>;
}

/** The hypervisor runs in the guest's namespace, with no privileges and no view of the machine's data. */
export interface Sandbox {
  /** Its executable, which stays visible. */
  program(): string;
}

export type Bus = "mmio" | "pci" | "xen";

export interface Hypervisor {
  /** As results name them. */
  name: string;
  machine: string;
  /** What its devices are on, which decides the drivers that Linux loads. */
  bus: Bus;
  /** With `none` it runs with all the runner's rights, so it is offered only if the operator has consented. */
  confinement: Sandbox | "none";
  /** By default, KVM where it works, and otherwise TCG. */
  accelerator?: Accelerator;
  /** What cannot be learnt of its guests, whatever their target. */
  withholds: Capability[];
  /** What a reader of its figures must know. */
  warnings?: string[];
  /** The terminal that carries the records, where there is no virtio-serial. */
  terminal?: "ttyS0" | "hvc0";
  takesVhost?: boolean;
  /** Whether a boot loader loads Linux, which must then be compressed. */
  hasBootLoader?: boolean;
  /** What stands in for it in a run with another system's image, if it needs to differ. */
  forForeign?: Hypervisor;
  /** The targets that it can boot. By default all, with routers and other systems' images. */
  targets?: TargetName[];
  /** The kernel that it boots in place of the image's. */
  ownKernel?: KernelFile;
  /** Why it cannot boot that image, in sentences. */
  obstacle?(manifest: Manifest): string | undefined;
  /** Why this machine cannot run it, with the remedy. The accelerator is checked apart. */
  lacks?(): Promise<string | undefined>;
  /** Whether it is itself in a virtual machine. By default, if it uses KVM and the processor says so. */
  isNested?(): Promise<boolean>;
  /** Does what is not to be timed. */
  plan(launch: Launch, own: Own): Promise<Plan>;
  /** Absent if its guests cannot be saved and restored. */
  snapshots?: SnapshotDriver;
  version(): Promise<string>;
}

/** Those that need no more than a disk, one network device and a terminal. */
export const PLAIN_TARGETS: TargetName[] = ["unikernel", "linux", "linux-twin"];

/** The kernel, the module and these files of drives, each on its usual descriptor. */
export function filesOf({ kernel, module }: Launch, drives: FileHandle[]): Plan["files"] {
  const numbered = Object.fromEntries(drives.map((file, index) => [driveFd(index), file]));
  return { [FD.kernel]: kernel, [FD.module]: module, ...numbered };
}
