/** What QEMU's machine types share. */
import { realpathSync } from "node:fs";
import { type Command, runChecked } from "../../host/child.ts";
import { descriptorPath } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";
import { FD, type Hypervisor, type Launch, type Plan } from "./hypervisor.ts";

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

const SECCOMP = "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny";

function program(): string {
  return realpathSync(requireTool("qemu-system-x86_64"));
}

function devices(type: MachineType, { machine, ownDisk }: Launch): string[][] {
  const { disk, networked, routed, vhost } = machine;
  const console = [
    ["-chardev", `socket,id=console,fd=${FD.console}`],
    ["-device", `${type.device("virtio-serial")},max_ports=2`],
    ["-device", "virtserialport,nr=1,chardev=console"],
  ];
  const file = `file.driver=file,file.filename=${descriptorPath(FD.disk)},file.locking=off`;
  const part = disk && `raw,read-only=on,offset=${disk.offset},size=${disk.bytes}`;
  const driver = ownDisk ?? part;
  const block =
    driver === undefined
      ? []
      : [
          ["-blockdev", `node-name=root,driver=${driver},${file}`],
          ["-device", `${type.device("virtio-blk")},drive=root`],
        ];
  const network = (id: string, { tap, mac }: { tap: string; mac: string }): string[][] => [
    ["-netdev", `tap,id=${id},ifname=${tap},script=no,downscript=no,vnet_hdr=on${vhost ? VHOST : ""}`],
    ["-device", `${type.device("virtio-net")},netdev=${id},mac=${mac}`],
  ];
  const far = routed ? network("far", FAR_NETWORK) : [];
  return [...console, ...block, ...(networked ? network("net", NETWORK) : []), ...far];
}

function command(type: MachineType, launch: Launch): Command {
  const { accelerator, cpus, memoryMib } = launch.machine;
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
    ["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio"],
    ["-chardev", `socket,id=monitor,fd=${FD.monitor}`, "-mon", "chardev=monitor,mode=control"],
    ["-sandbox", SECCOMP],
    ...devices(type, launch),
    launch.bootsDisk ? [] : ["-kernel", descriptorPath(FD.kernel), "-append", launch.parameters.join(" ")],
    launch.module ? ["-initrd", descriptorPath(FD.module)] : [],
  ].flat();
}

async function version(): Promise<string> {
  const [line = ""] = (await runChecked([program(), "--version"])).split("\n");
  return line.replace(/^.*? version /, "");
}

export function qemu(type: MachineType): Hypervisor {
  const plan = async (launch: Launch): Promise<Plan> => ({
    command: command(type, launch),
    files: [launch.kernel, launch.disk, launch.module ?? launch.kernel],
    hasMonitor: true,
  });
  return { name: "qemu", machine: type.machine, bus: type.bus, takesVhost: true, plan, version };
}
