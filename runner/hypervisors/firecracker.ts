/** Firecracker 1.12 or later, which boots by PVH. It has no virtio-serial, so the records come over its serial port. */
import { realpathSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { runChecked } from "../../host/child.ts";
import { descriptorPath, isRoot, shareBytes, sharePart, UNALLOCATED_ID } from "../../host/sandbox.ts";
import { findTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import { firecrackerSnapshots } from "../snapshot/firecracker.ts";
import { openBlockingPipe } from "./blocking-pipe.ts";
import {
  type Drive,
  driveFd,
  FD,
  filesOf,
  type Hypervisor,
  type Launch,
  type Own,
  PLAIN_TARGETS,
  type Plan,
} from "./hypervisor.ts";

const FIRST_WITH_PVH = "1.12";

function program(): string {
  return realpathSync(findTool("firecracker") ?? "firecracker");
}

async function version(): Promise<string> {
  return /v(\S+)/.exec(await runChecked([program(), "--version"]))?.[1] ?? "";
}

function config({ machine, parameters, module, drives }: Launch): string {
  return JSON.stringify({
    "machine-config": { vcpu_count: machine.cpus, mem_size_mib: machine.memoryMib },
    "boot-source": {
      kernel_image_path: descriptorPath(FD.kernel),
      initrd_path: module && descriptorPath(FD.module),
      boot_args: parameters.join(" "),
    },
    drives: drives.map(({ name, isWritable, isVolume }, index) => ({
      drive_id: name,
      path_on_host: descriptorPath(driveFd(index)),
      is_read_only: !isWritable,
      is_root_device: false,
      // By default it offers the guest no flush, and never syncs the file.
      ...(isVolume && { cache_type: "Writeback" }),
    })),
    "network-interfaces": machine.networked
      ? [{ iface_id: "net", host_dev_name: NETWORK.tap, guest_mac: NETWORK.mac }]
      : [],
  });
}

/** It cannot take a drive from the middle of a file. */
async function wholeFileOf({ file, part }: Drive, own: Own): Promise<FileHandle> {
  return part ? own(await (part.bytes > 0 ? sharePart(file, part) : shareBytes(""))) : file;
}

/** It opens a drive anew, as the sandbox's user. So under root a volume is that user's while the guest runs, as in libvirt. */
async function lend({ file, isWritable }: Drive, own: Own): Promise<void> {
  const { uid, gid, mode } = await file.stat();
  const needed = isWritable ? 0o006 : 0o004;
  if (!isRoot || (mode & needed) === needed) return;
  await file.chown(UNALLOCATED_ID, gid);
  own({ close: () => file.chown(uid, gid) });
}

async function plan(launch: Launch, own: Own): Promise<Plan> {
  const drives: FileHandle[] = [];
  for (const drive of launch.drives) drives.push(await wholeFileOf(drive, own));
  for (const drive of launch.drives) if (drive.isVolume) await lend(drive, own);
  const flags = ["--no-api", "--level", "Off", "--config-file", descriptorPath(FD.control)];
  return {
    command: ["/bin/sh", "-c", `exec "$0" "$@" >&${FD.console}`, program(), ...flags],
    files: { ...filesOf(launch, drives), [FD.control]: own(await shareBytes(config(launch))) },
    consolePipe: own(await openBlockingPipe()),
  };
}

export const firecracker: Hypervisor = {
  name: "firecracker",
  machine: "microvm",
  bus: "mmio",
  confinement: { program },
  accelerator: "kvm",
  withholds: ["instructions"],
  terminal: "ttyS0",
  targets: PLAIN_TARGETS,
  async lacks() {
    const found = findTool("firecracker") ? await version() : "";
    const isNewEnough = found.localeCompare(FIRST_WITH_PVH, "en", { numeric: true }) >= 0;
    return isNewEnough ? undefined : `Put firecracker ${FIRST_WITH_PVH} or later on the PATH.`;
  },
  plan,
  snapshots: firecrackerSnapshots,
  version,
};
