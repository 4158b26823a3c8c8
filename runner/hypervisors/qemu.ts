/** What QEMU's machine types share. */
import { realpathSync } from "node:fs";
import { type Command, runChecked } from "../../host/child.ts";
import { descriptorPath } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { openCounter } from "../count/counter.ts";
import { frameBufferArgs, SENDS_AT_ONCE } from "../count/frames.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";
import { qemuSnapshots } from "../snapshot/qemu.ts";
import {
  type Drive,
  driveFd,
  FD,
  filesOf,
  type Hypervisor,
  type Launch,
  type Own,
  type Plan,
} from "./hypervisor.ts";

export interface MachineType extends Pick<Hypervisor, "machine" | "bus"> {
  args: string[];
  /** The `-device` value for a virtio device, such as `virtio-net`. */
  device(name: string): string;
}

const HOST_CPU = "host,migratable=off";
/** Emulated, `rep movsb` is slow and five-level paging costs more, so these would hold Linux back. */
const EMULATED_CPU = "max,erms=off,fsrm=off,la57=off";

/** Forced, so that QEMU stops if it cannot have it, and no result claims it falsely. */
const VHOST = ",vhost=on,vhostforce=on";

/**
 * The RTC follows the guest's clock, and not the host's. A guest can pause itself at an exact instruction, by a write to
 * the pvpanic device.
 */
const COUNTING = ["-icount", "shift=0", "-rtc", "clock=vm", "-device", "pvpanic", "-action", "panic=pause"];

const SECCOMP = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny";

function program(): string {
  return realpathSync(requireTool("qemu-system-x86_64"));
}

/** The host's cache is used, and a guest's flush syncs the file. An error goes to the guest, and does not pause it. */
function blockDevice(
  type: MachineType,
  { name, format, part, isWritable, isVolume }: Drive,
  fd: number,
): string[] {
  // From a set, QEMU takes the descriptor itself. Its own locks then keep other QEMUs off the volume too.
  const file = isVolume ? `/dev/fdset/${fd}` : `${descriptorPath(fd)},file.locking=off`;
  const options = [
    `node-name=${name},driver=${format}`,
    ...(isWritable ? [] : ["read-only=on"]),
    ...(part ? [`offset=${part.offset},size=${part.bytes}`] : []),
    `file.driver=file,file.filename=${file}`,
  ];
  return [
    ...(isVolume ? ["-add-fd", `fd=${fd},set=${fd}`] : []),
    ...[
      "-blockdev",
      options.join(","),
      "-device",
      `${type.device("virtio-blk")},drive=${name},werror=report`,
    ],
  ];
}

function devices(type: MachineType, { machine, drives }: Launch): string[][] {
  const { networked, routed, vhost, counted } = machine;
  const console = [
    ["-chardev", `socket,id=console,fd=${FD.console}`],
    ["-device", `${type.device("virtio-serial")},max_ports=2`],
    ["-device", "virtserialport,nr=1,chardev=console"],
  ];
  const block = drives.map((drive, index) => blockDevice(type, drive, driveFd(index)));
  const network = (id: string, { tap, mac }: { tap: string; mac: string }): string[][] => [
    ["-netdev", `tap,id=${id},ifname=${tap},script=no,downscript=no,vnet_hdr=on${vhost ? VHOST : ""}`],
    ["-device", `${type.device("virtio-net")},netdev=${id},mac=${mac}${counted ? SENDS_AT_ONCE : ""}`],
    counted ? frameBufferArgs(id) : [],
  ];
  const far = routed ? network("far", FAR_NETWORK) : [];
  return [...console, ...block, ...(networked ? network("net", NETWORK) : []), ...far];
}

function command(type: MachineType, launch: Launch): Command {
  const { accelerator, cpus, memoryMib, counted } = launch.machine;
  return [
    [program(), ...type.args],
    [
      "-accel",
      accelerator,
      "-cpu",
      accelerator === "kvm" ? HOST_CPU : EMULATED_CPU,
      "-smp",
      `${cpus}`,
      "-m",
      `${memoryMib}M`,
    ],
    counted ? COUNTING : [],
    ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio"],
    ["-chardev", `socket,id=monitor,fd=${FD.control}`, "-mon", "chardev=monitor,mode=control"],
    ["-sandbox", SECCOMP],
    ...devices(type, launch),
    launch.kernel ? ["-kernel", descriptorPath(FD.kernel), "-append", launch.parameters.join(" ")] : [],
    launch.module ? ["-initrd", descriptorPath(FD.module)] : [],
  ].flat();
}

async function version(): Promise<string> {
  const [line = ""] = (await runChecked([program(), "--version"])).split("\n");
  return line.replace(/^.*? version /, "");
}

export function qemu(type: MachineType): Hypervisor {
  async function plan(launch: Launch, own: Own): Promise<Plan> {
    const counter = launch.machine.counted
      ? await openCounter(program(), launch.machine.cpus, own)
      : undefined;
    const drives = launch.drives.map(({ file }) => file);
    return {
      command: [...command(type, launch), ...(counter?.args ?? [])],
      files: { ...filesOf(launch, drives), ...counter?.files },
      hasMonitor: true,
      counter,
    };
  }
  return {
    name: "qemu",
    machine: type.machine,
    bus: type.bus,
    confinement: { program },
    withholds: [],
    takesVhost: true,
    plan,
    snapshots: qemuSnapshots,
    version,
  };
}
