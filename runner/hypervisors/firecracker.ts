/** Firecracker 1.12 or later, which boots by PVH. It has no virtio-serial, so the records come over its serial port. */
import { realpathSync } from "node:fs";
import { runChecked } from "../../host/child.ts";
import { descriptorPath, shareBytes, sharePart } from "../../host/sandbox.ts";
import { findTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import { FD, type Hypervisor, type Launch, type Own, PLAIN_TARGETS, type Plan } from "./hypervisor.ts";

const FIRST_WITH_PVH = "1.12";
const CONFIG_FD = FD.module + 1;

function program(): string {
  return realpathSync(findTool("firecracker") ?? "firecracker");
}

async function version(): Promise<string> {
  return /v(\S+)/.exec(await runChecked([program(), "--version"]))?.[1] ?? "";
}

function config({ machine, parameters, module }: Launch): string {
  const root = {
    drive_id: "root",
    path_on_host: descriptorPath(FD.disk),
    is_read_only: true,
    is_root_device: false,
  };
  return JSON.stringify({
    "machine-config": { vcpu_count: machine.cpus, mem_size_mib: machine.memoryMib },
    "boot-source": {
      kernel_image_path: descriptorPath(FD.kernel),
      initrd_path: module && descriptorPath(FD.module),
      boot_args: parameters.join(" "),
    },
    drives: [root],
    "network-interfaces": machine.networked
      ? [{ iface_id: "net", host_dev_name: NETWORK.tap, guest_mac: NETWORK.mac }]
      : [],
  });
}

async function plan(launch: Launch, own: Own): Promise<Plan> {
  const { machine, kernel, disk, module } = launch;
  // It cannot take a disk from the middle of a file.
  const root = own(await (machine.disk?.bytes ? sharePart(disk, machine.disk) : shareBytes("")));
  const flags = ["--no-api", "--level", "Off", "--config-file", descriptorPath(CONFIG_FD)];
  return {
    command: ["/bin/sh", "-c", `exec "$0" "$@" >&${FD.console}`, program(), ...flags],
    files: [kernel, root, module ?? kernel, own(await shareBytes(config(launch)))],
    program: program(),
  };
}

export const firecracker: Hypervisor = {
  name: "firecracker",
  machine: "microvm",
  bus: "mmio",
  accelerator: "kvm",
  terminal: "ttyS0",
  targets: PLAIN_TARGETS,
  async lacks() {
    const found = findTool("firecracker") ? await version() : "";
    const isNewEnough = found.localeCompare(FIRST_WITH_PVH, "en", { numeric: true }) >= 0;
    return isNewEnough ? undefined : `Put firecracker ${FIRST_WITH_PVH} or later on the PATH.`;
  },
  plan,
  version,
};
