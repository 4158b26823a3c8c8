/** A target: one way to run an image's program. It knows how to launch it, how its start shows, and what can be measured. */
import type { Manifest } from "../../core/image.ts";
import type { Command, Exit } from "../../host/child.ts";
import type { Capability } from "../capabilities.ts";
import type { Point } from "../firewall/rulesets.ts";
import type { GuestConsole } from "../guest/console.ts";
import type { Executed, Guest } from "../guest/guest.ts";
import type { Process, Site } from "../guest/launch.ts";
import type { Hypervisor, Own } from "../hypervisors/hypervisor.ts";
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
  hasVolumes?: boolean;
}

export interface Boot {
  /** A path. By default the image is the kernel, or with `ownDisk` the firmware boots that. */
  kernel?: string;
  /** Is loaded in place of the image. */
  head?: Uint8Array;
  module?: Uint8Array;
  /** The path of a module that holds no secret. */
  initrd?: string;
  /** A disk in place of the image's root. Each boot gets a copy to write to. */
  ownDisk?: { path: string; format: DiskFormat };
  /** Kernel parameters, besides those that every target gets. */
  parameters: string[];
}

/** How the runner learns that a program has started and ended, where its console records do not say it all. */
export interface Startup {
  /** Called as the guest's process is let go. */
  onLaunch?(console: GuestConsole, atMs: number): void;
  /** Called once that process has gone. */
  onExit?(console: GuestConsole, exit: Exit): void;
  /** How long to wait for a connection, so long after the launch, if less than usual. */
  connectTimeoutMs?(sinceLaunchMs: number): number;
  /** What to check when nothing answers, if the guest cannot say where its program listens. */
  silenceRemedy?: string;
}

export interface Target {
  offers: Capability[];
  /** Prepares the process that runs the program, in a network namespace of its own. Nothing here is timed. */
  launch(site: Site, own: Own): Promise<Process>;
  startup?: Startup;
  /** Whether an emulator runs the program on that machine. Times with and without one are not compared. */
  isEmulated(machine: Machine): boolean;
  /**
   * A guest that is booted with `holds` stops at its program's start and again at its end. This waits for the next
   * of those stops, reads the count of instructions, and lets the guest go on.
   */
  countAtHold?(guest: Guest): Promise<Executed>;
  /** Builds what it needs on this machine, and is quick when that is done. */
  setupCommand?: Command;
  /** Replaces a running router's rules. A target that lacks this gets its rules at boot. */
  loadRules?(guest: Guest, point: Point): Promise<void>;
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
