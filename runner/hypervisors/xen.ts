/** What Xen's kinds of guest share. The runner is root in the control domain, and drives `xl`. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { runChecked, runChild } from "../../host/child.ts";
import { deferCommand } from "../../host/cleanup.ts";
import { packageRoot } from "../../host/paths.ts";
import { descriptorPath, isRoot } from "../../host/sandbox.ts";
import { findTool, requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import {
  type Drive,
  deviceName,
  FD,
  filesOf,
  type Hypervisor,
  type Launch,
  type Own,
  PLAIN_TARGETS,
} from "./hypervisor.ts";

// Arguments: the domain's name, a process in its namespace or nothing, then its settings. It starts paused, so that
// its interface is in that namespace, and its console open, before it runs. The console closes when the domain ends.
const START = `
set -e
name=$1 namespace=$2; shift 2
said=$(xl create -q -p /dev/null "name='$name'" "$@" 2>&1 ${FD.console}>&-) || { echo "$said"; exit 1; }
id=$(xl domid "$name")
if [ -n "$namespace" ]; then
  ip link set "vif$id.0" netns "$namespace"
  printf 'link set vif%s.0 addrgenmode none up\\nroute add ${NETWORK.guest} dev vif%s.0\\n' "$id" "$id" |
    nsenter --target "$namespace" --net ip -batch -
  xenstore-write "backend/vif/$id/0/hotplug-status" connected
fi
until terminal=$(xenstore-read "/local/domain/$id/console/tty" 2>/dev/null) && [ -n "$terminal" ]; do sleep 0.01; done
exec <"$terminal"
stty raw -echo
xl unpause "$id"
exec cat >&${FD.console} 2>/dev/null`;

function xl(): string {
  return findTool("xl") ?? "xl";
}

async function info(field: string): Promise<string> {
  return (await runChecked([xl(), "info", field])).trim();
}

/** The second word of its capabilities is CPUID's, whose top bit says that there is a hypervisor below. */
async function isNested(): Promise<boolean> {
  return Number.parseInt((await info("hw_caps")).split(":")[1] ?? "0", 16) >= 2 ** 31;
}

async function lacks(): Promise<string | undefined> {
  if (!findTool("xl") || !existsSync("/dev/xen/privcmd"))
    return "Run it in Xen's control domain, with the package xen-utils.";
  if (!isRoot) return "xl needs root.";
  const { stdout } = await runChild([xl(), "info", "xen_caps"]);
  return stdout.includes("hvm-") ? undefined : "Xen has no hardware virtualisation here.";
}

/** The end of a disk's setting. */
export async function attach(
  { file, part, isWritable }: Pick<Drive, "file" | "part" | "isWritable">,
  own: Own,
): Promise<string> {
  const losetup = requireTool("losetup");
  const limits = [
    ...(isWritable ? [] : ["--read-only"]),
    ...(part ? [`--offset=${part.offset}`, `--sizelimit=${part.bytes}`] : []),
  ];
  const command = [losetup, "--find", "--show", ...limits, descriptorPath(FD.console)];
  const device = (await runChecked(command, { extra: [file.fd] })).trim();
  own(deferCommand([losetup, "--detach", device]));
  return `access=${isWritable ? "rw" : "r"},backendtype=phy,script=${join(packageRoot, "bin", "xen-block")},target=${device}`;
}

export type Settings = Record<string, string | number | string[]> & { disk?: string[] };

export function xen(
  type: "pvh" | "hvm",
  bootSettings: (launch: Launch, own: Own) => Promise<Settings>,
): Hypervisor {
  return {
    name: "xen",
    machine: type,
    bus: "xen",
    // `xl` needs root, and so does the device model that it starts for an HVM guest.
    confinement: "none",
    accelerator: "xen",
    // Its guests run apart from any process of the control domain.
    withholds: ["memory in use", "contention", "instructions"],
    warnings: ["Xen chose the guest's processors, which it may have shared with the load."],
    terminal: "hvc0",
    hasBootLoader: type === "hvm",
    targets: PLAIN_TARGETS,
    lacks,
    isNested,
    version: () => info("xen_version"),
    async plan(launch, own) {
      const { machine, drives, namespace } = launch;
      const boot = await bootSettings(launch, own);
      const disks = [...(boot.disk ?? [])];
      for (const [index, drive] of drives.entries())
        disks.push(`vdev=${deviceName("xen", index)},${await attach(drive, own)}`);
      const settings = {
        type,
        memory: machine.memoryMib,
        vcpus: machine.cpus,
        on_reboot: "destroy",
        vif: machine.networked ? [`type=vif,mac=${NETWORK.mac},script=/bin/true`] : [],
        ...boot,
        disk: disks,
      };
      const name = `unikiln-${randomUUID()}`;
      own(deferCommand([xl(), "destroy", name]));
      const words = Object.entries(settings).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
      return {
        command: ["/bin/sh", "-c", START, "sh", name, machine.networked ? `${namespace.pid}` : "", ...words],
        files: filesOf(launch, []),
      };
    },
  };
}
