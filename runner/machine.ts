/** The virtual machine. One value describes it for every target, so targets cannot differ in hardware. */
import type { Accelerator } from "../core/result.ts";
import { tscKhz } from "../host/cpus.ts";

export type { Accelerator };

export interface Machine {
  accelerator: Accelerator;
  cpus: number;
  memoryMib: number;
  /** Whether it has a network device, on {@link NETWORK}. */
  networked: boolean;
  /** Whether it has a second, on {@link FAR_NETWORK}. */
  routed?: boolean;
  /** Whether the host's kernel serves those devices. */
  vhost?: boolean;
  /** Whether the emulator counts its instructions. Its clocks then advance by a nanosecond for each. */
  counted?: boolean;
  /** The part of the image that is its read-only disk. */
  disk?: { offset: number; bytes: number };
}

export type DiskFormat = "raw" | "qcow2";

/** The rate of a counted machine's TSC, which ticks once for each instruction. */
const COUNTED_TSC_KHZ = 1_000_000;

export const MIB = 1 << 20;

/** Every guest has a namespace to itself, so all can have the same addresses. */
export const NETWORK = {
  tap: "tap0",
  mac: "52:54:00:12:34:56",
  /** It is fixed, since a restored guest remembers it. */
  hostMac: "52:55:0a:00:02:02",
  guest: "10.0.2.15",
  host: "10.0.2.2",
  /** It answers only in a run with companions. Older images name it in their /etc/resolv.conf, so it cannot move. */
  resolver: "10.0.2.3",
  mask: "255.255.255.0",
  prefixBits: 24,
} as const;

/** The other side of a router. */
export const FAR_NETWORK = {
  tap: "tap1",
  mac: "52:54:00:12:34:57",
  guest: "10.0.3.15",
  host: "10.0.3.2",
} as const;

/** A guest's address and resolver, in the form of Linux's `ip=`. A router has its own. */
export function networkParameters({ networked, routed }: Machine): string[] {
  const { guest, host, mask, resolver } = NETWORK;
  return networked && !routed ? [`ip=${guest}::${host}:${mask}::::${resolver}`] : [];
}

/** The kernel parameters that every target gets. */
export function sharedParameters(machine: Machine): string[] {
  const khz = machine.counted ? COUNTED_TSC_KHZ : tscKhz();
  return [...networkParameters(machine), ...(khz ? [`tsc_early_khz=${khz}`] : [])];
}
